/* Turns many return addresses into places in modules, with one reading of the mappings. */
#ifndef STORE_RETURN_SITES_H
#define STORE_RETURN_SITES_H

#include "store/lists.h"
#include "store/reader.h"

/* Start with {.store = store}. */
struct return_sites {
    struct store *store;
    bool loaded;
    struct map by_process, by_module; /* chains of mappings */
    struct map pages;                 /* those that the store has */
    struct arena arena;
};

struct return_site {
    uint64_t offset;           /* in the caller's module; UNKNOWN if no mapping holds the address */
    const struct block *block; /* of the caller, that ends there; NULL if the store has none */
};

bool return_site_find(struct return_sites *sites, const struct thread_row *thread,
                      const struct function_row *caller, uint64_t return_address,
                      struct return_site *site, struct error *error);
void return_sites_release(struct return_sites *sites);

#endif
