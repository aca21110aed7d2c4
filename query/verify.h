/* Checks everything in a store that an answer can depend on. */
#ifndef QUERY_VERIFY_H
#define QUERY_VERIFY_H

#include "store/reader.h"

struct verification {
    /* Called for each piece of damage; `part` is a table's name, "schema", "clock" or "file". */
    void (*report)(void *context, const char *part, const char *problem);
    void *context;
    bool deep; /* also recompute the costs of functions */
    uint64_t problems;
    uint64_t chunks, pages, frames, functions; /* that were checked */
};

/* Goes on past damage, as far as the file can be read. */
void verify_store(struct store *store, struct verification *result);

#endif
