/* The code around an address, in the order of addresses. A store has only the blocks that ran. */
#ifndef QUERY_ANALYSIS_CODE_LISTING_H
#define QUERY_ANALYSIS_CODE_LISTING_H

#include "query/engine/instruction.h"

/* An instruction, or else a hole: `size` bytes that the store lacks. */
struct code_row {
    uint64_t address, size;
    struct placed_block at; /* its block is NULL for a hole */
    unsigned number;        /* in the block */
};

struct code_rows {
    struct code_row *data;
    size_t count, capacity;
};

/* Appends exactly `count` rows, starting `skip` rows after the one that holds `address`. Beyond the
 * module's code, each byte is a hole. The process of `thread` is tried first. */
bool list_code(struct store *store, const struct thread_row *thread, uint64_t address, int32_t skip,
               uint32_t count, struct code_rows *rows, struct error *error);

#endif
