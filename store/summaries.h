/* What the index says about functions without a replay. */
#ifndef STORE_SUMMARIES_H
#define STORE_SUMMARIES_H

#include "store/reader.h"

typedef void cost_visitor(void *context, const struct thread_row *thread, uint32_t function,
                          const struct costs *costs);

/* Visits each function's costs in each thread, once they have passed their check. */
bool store_each_cost(struct store *store, cost_visitor *visit, void *context, struct error *error);

/* Format 1 charges a gap's time to the function before it. */
static inline bool store_costs_include_gaps(const struct store *store)
{
    return store->format_version < 2;
}

#endif
