/* The search for a breakpoint's nearest hit in a span. It goes in rounds of growing length, so that
 * several searches can take turns, and none gets far beyond another's hit. */
#ifndef QUERY_ANALYSIS_STEPPING_HIT_SEARCH_H
#define QUERY_ANALYSIS_STEPPING_HIT_SEARCH_H

#include "query/analysis/stepping/breakpoint.h"

/* Start with {breakpoint, span, backward}. */
struct hit_search {
    struct breakpoint *breakpoint;
    struct span span; /* what is left; empty if there is no hit */
    bool backward;

    bool is_found;     /* `span` is then the hit alone */
    uint64_t near_tsc; /* otherwise no hit is nearer than this time; may be UNKNOWN */
    size_t round_chunks;
};

/* The first round only consults the index, unless the breakpoint has a hit count. */
bool hit_search_advance(struct hit_search *search, struct error *error);

/* Whether the index allows a hit anywhere in the thread. */
bool breakpoint_may_hit(const struct breakpoint *breakpoint, const struct thread_row *thread,
                        bool *may, struct error *error);

#endif
