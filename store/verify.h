/* Checks everything in a store that an answer can depend on. */
#ifndef STORE_VERIFY_H
#define STORE_VERIFY_H

#include "store/reader.h"

struct verification {
    /* Called for each piece of damage; `part` is a table's name, "schema", "clock", "file" or
     * "summaries". */
    void (*report)(void *context, const char *part, const char *problem);
    void *context;
    /* May be NULL: a last check of the summaries, for a store that has passed the others. */
    bool (*check_costs)(struct store *store, struct error *error);
    uint64_t problems;
    uint64_t chunks, pages, frames, functions; /* that were checked */
};

/* Goes on past damage, as far as the file can be read. It fails only if it is cancelled or lacks
 * memory. */
bool verify_store(struct store *store, struct verification *result, struct error *error);

#endif
