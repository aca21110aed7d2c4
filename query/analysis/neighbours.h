/* Who called some functions, or whom they called. */
#ifndef QUERY_ANALYSIS_NEIGHBOURS_H
#define QUERY_ANALYSIS_NEIGHBOURS_H

#include "query/engine/lookup.h"
#include "store/span.h"

struct neighbour {
    uint32_t function;                /* 0 for the unknown caller of an outermost frame */
    uint64_t calls, instructions, ns; /* as in call_sites.h */
};

struct neighbours {
    struct neighbour *data;
    size_t count, capacity;
};

/* Fills an empty list, costliest first. A call through a stub is a call of what the stub led to. If
 * the store is a view, inlined functions take part. */
bool range_neighbours(struct store *store, const struct range *range,
                      const struct function_set *functions, bool callers, struct neighbours *list,
                      struct error *error);

#endif
