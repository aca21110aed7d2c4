/* Long C++ and Rust names, cut down to what tells them from the store's other functions. */
#ifndef CLI_TERMINAL_SHORT_NAMES_H
#define CLI_TERMINAL_SHORT_NAMES_H

#include "store/reader.h"

/* Start with {.store = store}. */
struct short_names {
    struct store *store;
    bool loaded;
    struct map families; /* names that are the same up to their first bracket */
    struct map bearers;  /* for each abbreviation and detail, its one name or a mark for several */
    struct map chosen;
    struct arena memory;
};

const char *short_name(struct short_names *names, const char *name);
void short_names_release(struct short_names *names);

#endif
