/* The inlined functions of a store, and their hosts: the real functions that they are inlined into.
 * An inlined function is a name in a module. */
#ifndef STORE_INLINED_CATALOG_H
#define STORE_INLINED_CATALOG_H

#include "store/lists.h"

enum { FIRST_INLINED_FUNCTION = 1 << 30 };

static inline bool function_is_inlined(uint32_t id)
{
    return id >= FIRST_INLINED_FUNCTION;
}

struct inlined_function {
    struct function_row row; /* its offset is UNKNOWN */
    vec(uint32_t) hosts;
};

struct host_block {
    const struct block *block;
    const struct block_detail *detail;
};

struct inline_host {
    const struct function_row *function;
    vec(struct host_block) blocks;
    const struct inline_plan *plan; /* NULL until it is needed */
};

/* It lives as long as the store, and only its plans change. */
struct inline_catalog {
    vec(struct inlined_function *) functions; /* by ID, from FIRST_INLINED_FUNCTION */
    struct map by_name, hosts;
};

/* The first call reads every page that has source lines. */
const struct inline_catalog *store_inline_catalog(struct store *store, struct error *error);

/* NULL if there is none. */
const struct inlined_function *catalog_function(const struct inline_catalog *catalog, uint32_t id);
const struct inlined_function *catalog_find(const struct inline_catalog *catalog, uint32_t module,
                                            const char *name);

/* Whether the location is in an inlined call of location->inlined. */
static inline bool location_is_in_call(const struct source_location *location)
{
    return location->inlined && location->caller &&
           location->caller->call_number != CALL_OF_OWN_PART;
}

void inline_catalog_destroy(struct inline_catalog *catalog);

#endif
