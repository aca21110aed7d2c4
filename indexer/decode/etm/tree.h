/* An OpenCSD decode tree for the bytes of one source, which survives damage. Trees share a memory
 * cache between their sources, so each source needs its own. Separate trees can run at once. */
#ifndef INDEXER_DECODE_ETM_TREE_H
#define INDEXER_DECODE_ETM_TREE_H

#include <opencsd/c_api/opencsd_c_api.h>

#include "indexer/decode/etm/stream.h"

struct etm_tree;

/* All but the first may be NULL. */
struct etm_tree_observer {
    void (*on_element)(struct etm_tree *tree, const ocsd_generic_trace_elem *element);
    size_t (*read_code)(struct etm_tree *tree, uint64_t address, uint8_t *out, size_t size);
    /* Before the decoder, and may change it. It is an ocsd_etmv4_i_pkt, or the like for its
     * protocol. */
    void (*see_packet)(struct etm_tree *tree, void *packet);
    /* After the elements of the bytes so far. */
    void (*end_bytes)(struct etm_tree *tree);
    void (*on_break)(struct etm_tree *tree, enum etm_break cause, uint64_t bytes);
};

struct etm_tree {
    const struct etm_unit *unit;
    const struct etm_tree_observer *observer;
    dcd_tree_handle_t handle;
    uint32_t index; /* OpenCSD's position, which may wrap */
    bool starting;  /* OpenCSD is reading the packet that the search found */
    bool has_info;
    enum etm_break broken; /* all packets from `break_index` on are then ignored */
    uint32_t break_index;
};

/* For a stream whose decoder is an open tree. */
extern const struct etm_packet_decoder etm_tree_functions;

bool etm_tree_open(struct etm_tree *tree, const struct etm_unit *unit,
                   const struct etm_tree_observer *observer, struct error *error);
void etm_tree_close(struct etm_tree *tree);

/* Call when the same addresses come to hold other code. */
void etm_tree_forget_code(struct etm_tree *tree);

/* Adds a decoder for the unit to a tree of OpenCSD's. Not thread-safe. */
ocsd_err_t etm_create_decoder(dcd_tree_handle_t handle, const struct etm_unit *unit);

#endif
