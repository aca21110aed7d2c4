/* What each function cost in a range: from the index for whole threads, by replay otherwise. */
#ifndef QUERY_COSTS_H
#define QUERY_COSTS_H

#include "query/range.h"

struct function_costs {
    uint32_t function;
    struct costs costs; /* the times are UNKNOWN if none of its threads has any */
};

/* In no order. Release it with vec_free(). */
struct cost_list {
    struct function_costs *data;
    size_t count, capacity;
};

/* Time counts only inside a window of time, and not in gaps. */
bool range_costs(struct store *store, const struct range *range, struct cost_list *list,
                 struct error *error);

/* Without the index. */
bool thread_costs_by_replay(struct store *store, const struct thread_row *thread,
                            struct cost_list *list, struct error *error);

#endif
