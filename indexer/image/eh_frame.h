/* The stretches of code that .eh_frame describes, which stripping leaves in place. */
#ifndef INDEXER_IMAGE_EH_FRAME_H
#define INDEXER_IMAGE_EH_FRAME_H

#include "indexer/image/binary.h"

struct unwind_entry {
    struct interval code; /* file offsets */
    uint64_t call_sites;  /* the address of its exception table (LSDA), or 0 */
    bool mid_frame; /* a stack frame exists at its first instruction, so no call leads there */
};

struct unwind_table {
    vec(struct unwind_entry) entries; /* in the order in which the compiler wrote them */
    struct interval_map by_offset;    /* the value is an index of `entries` */
};

void unwind_table_read(struct unwind_table *table, const struct binary *binary);
void unwind_table_free(struct unwind_table *table);

/* Where an exception lands that passes the instruction at `offset`, or UNKNOWN. */
uint64_t unwind_landing_pad(const struct unwind_table *table, const struct binary *binary,
                            uint64_t offset);

#endif
