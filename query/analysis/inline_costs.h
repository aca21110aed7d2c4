/* The costs of a range, with inlined functions apart from their hosts. */
#ifndef QUERY_ANALYSIS_INLINE_COSTS_H
#define QUERY_ANALYSIS_INLINE_COSTS_H

#include "query/analysis/costs.h"
#include "store/span.h"
#include "store/summaries.h"

/* As `find_costs`; self costs still add up to the range. An inlined function's self time is its
 * waits, and its share of its hosts' other time by instructions. It replays only for totals that
 * counts cannot give, as under recursion, and only where the hosts of those functions are on the
 * stack. */
bool range_costs_with_inlined(struct store *store, const struct range *range,
                              costs_finder *find_costs, struct cost_list *list,
                              struct error *error);

#endif
