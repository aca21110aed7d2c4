/* An OpenCSD decode tree for the bytes of one source, which survives damage. Trees share a memory
 * cache between their sources, so each source needs its own. Separate trees can run at once. */
#ifndef INDEXER_DECODE_ETM_TREE_H
#define INDEXER_DECODE_ETM_TREE_H

#include <opencsd/c_api/opencsd_c_api.h>

#include "indexer/input/arm/etm_reader.h"

enum etm_break {
    ETM_SKIPPED,    /* bytes before a sync packet */
    ETM_BARRIER,    /* the sink lost trace */
    ETM_BAD_STREAM, /* OpenCSD gave up */
};

struct etm_tree {
    /* Set before opening. Without `read_code` no memory is readable. */
    const struct etm_unit *unit;
    void *context;
    FnTraceElemIn on_element;
    Fn_MemAcc_CB read_code;
    void (*on_break)(void *context, enum etm_break cause, uint64_t bytes);

    dcd_tree_handle_t handle;
    uint32_t index; /* OpenCSD's position, which may wrap */
    bool synced;
    bool just_synced; /* OpenCSD is reading the packet that the search found */
    size_t zeros;     /* while not synced: the run that may start a sync packet */
    uint64_t skipped; /* while not synced */
    bool only_padding;
};

bool etm_tree_open(struct etm_tree *tree, struct error *error);
void etm_tree_close(struct etm_tree *tree);

/* Decodes the reader's last step. */
void etm_tree_feed(struct etm_tree *tree, const struct etm_reader *reader);

/* Delivers what is still held at the end of the trace. */
void etm_tree_finish(struct etm_tree *tree);

/* Call when the same addresses come to hold other code. */
void etm_tree_forget_code(struct etm_tree *tree);

/* Adds a decoder for the unit to a tree of OpenCSD's. Not thread-safe. */
ocsd_err_t etm_create_decoder(dcd_tree_handle_t handle, const struct etm_unit *unit);

/* The bytes of an alignment sync packet. */
size_t etm_sync_packet(const struct etm_unit *unit, const uint8_t **bytes);

#endif
