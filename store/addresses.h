/* Finds blocks by address, through the mappings table. */
#ifndef STORE_ADDRESSES_H
#define STORE_ADDRESSES_H

#include "store/replay.h"

/* The blocks that hold the byte at an address in any process, those of the process of `thread`
 * (which may be NULL) first. A block can be listed more than once. */
struct block_matches {
    struct placed_block *data;
    size_t count, capacity;
};

bool blocks_at_address(struct store *store, uint64_t address, const struct thread_row *thread,
                       struct block_matches *matches, struct error *error);

/* The first such mapping, of `module` unless that is 0; region->module is 0 if there is none. */
bool region_at_address(struct store *store, uint64_t address, const struct thread_row *thread,
                       uint32_t module, struct region *region, struct error *error);

/* The block of `function` that ends at `return_address`; site->block is NULL if none does. */
bool call_site(struct store *store, const struct thread_row *thread, uint32_t function,
               uint64_t return_address, struct placed_block *site, struct error *error);

#endif
