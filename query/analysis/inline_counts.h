/* What each copy of an inlined function did in a range, from the counts of blocks and call sites.
 * Each instruction is in the copy that the debug information names. */
#ifndef QUERY_ANALYSIS_INLINE_COUNTS_H
#define QUERY_ANALYSIS_INLINE_COUNTS_H

#include "query/analysis/call_sites.h"
#include "query/analysis/costs.h"
#include "store/inlined/plan.h"
#include "store/summaries.h"

struct copy_count {
    const struct inlined_copy *copy;
    uint32_t host;
    /* Totals count each level of a recursion, as call sites do. Blocks have no times, so self_ns is
     * the copy's own waits and its share of the host's other time by instructions. Each is 0 where
     * the host's is unknown. */
    struct costs costs;
    bool lacks_calls; /* its totals may: the place of some frames over its host is not known */
};

/* Start with it zeroed. */
struct inline_counts {
    struct cost_list functions; /* as range_costs() gives them, by function */
    struct call_site_counts sites;
    const struct inlined_copy **site_copies; /* that made each of those; NULL if none is known to */
    vec(struct copy_count *) copies;         /* an outer one before those in it */
    struct map by_copy;
    struct arena memory;
};

/* Release the counts also after a failure. */
bool range_inline_counts(struct store *store, const struct range *range, costs_finder *find_costs,
                         struct inline_counts *counts, struct error *error);
void inline_counts_release(struct inline_counts *counts);

/* NULL if the real function has no costs in the range. */
struct costs *host_costs(const struct inline_counts *counts, uint32_t function);

/* As range_call_sites(), in no order. The caller of a site is the innermost inlined function that
 * makes the call, and each copy is a site too, of the kind FRAME_INLINE and without a place. */
bool range_call_sites_with_inlined(struct store *store, const struct range *range,
                                   struct call_site_counts *list, struct error *error);

#endif
