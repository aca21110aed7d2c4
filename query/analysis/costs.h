/* What each function cost in a range: from the index, and by replay at the ends of a part of a
 * thread. */
#ifndef QUERY_ANALYSIS_COSTS_H
#define QUERY_ANALYSIS_COSTS_H

#include "query/engine/range.h"
#include "store/summaries.h"

/* In no order. Time counts only inside a window of time, and not in gaps; it is UNKNOWN for a
 * function none of whose threads has any. So are its waits then, and where they would have to come
 * from an index of format 1. */
bool range_costs(struct store *store, const struct range *range, struct cost_list *list,
                 struct error *error);

/* The same, but it replays a store of format 1. */
bool range_costs_with_waits(struct store *store, const struct range *range, struct cost_list *list,
                            struct error *error);
/* One of those two. */
typedef bool costs_finder(struct store *store, const struct range *range, struct cost_list *list,
                          struct error *error);
/* The same by replay alone, which suits a view. A thread can have several spans, and only the time
 * from a span's first instruction to its end counts. */
bool replayed_costs(struct store *store, const struct range *spans, struct cost_list *list,
                    struct error *error);

#endif
