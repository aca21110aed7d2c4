/* Shares out the difference between the two sides of a profile among causes and places. */
#ifndef QUERY_ANALYSIS_CAUSES_H
#define QUERY_ANALYSIS_CAUSES_H

#include "query/analysis/latency.h"
#include "query/analysis/profile.h"

enum cause {
    CAUSE_ONLY_HERE,
    CAUSE_MORE_OFTEN,
    CAUSE_LONGER,
    /* From here on, one for each enum activity. */
    CAUSE_SLOWER,
    CAUSE_KERNEL,
    CAUSE_INTERRUPT,
    CAUSE_SWITCHED_OUT,
    CAUSE_OTHER_STACKS,
    CAUSE_UNTRACED,
    CAUSE_REST, /* all that is too small to list, and whatever was quicker */
};

struct finding {
    enum cause cause;
    vec(uint32_t) path;  /* functions, from the call's own to the one at fault; none for the rest */
    uint32_t node;       /* that function's, in the profile */
    bool with_callees;   /* it is spread over that function's callees too */
    bool in_handler;     /* the function is traced kernel code, or a handler */
    double extra, usual; /* in the measure: above what a typical call spends there, and that */
    double instructions; /* extra ones; for CAUSE_SLOWER, those that both sides ran */
    double calls;        /* of the function, on that path */
    double typical_calls;
    uint64_t index;     /* where to look: the longest call or pause; UNKNOWN for the rest */
    uint32_t mostly_in; /* the deepest callee with over half of `extra`, or 0 */
};

static inline double finding_extra_instructions(const struct finding *finding)
{
    return finding->cause == CAUSE_SLOWER ? 0 : finding->instructions;
}

struct finding_list {
    struct finding *data;
    size_t count, capacity;
};

/* Largest first, then the rest: together they add up to `extra` and `extra_instructions`.
 * Differences within `noise` are no evidence that anything ran slower. */
void causes_rank(const struct profile *profile, enum measure measure, double extra,
                 double extra_instructions, double noise, struct finding_list *findings);

/* The same for the means of many calls on both sides. What got cheaper is found too, as its cause
 * with a negative `extra`. There is no finding if nothing differs by more than `noise`. */
void causes_rank_both_ways(const struct profile *profile, enum measure measure, double extra,
                           double extra_instructions, double noise, struct finding_list *findings);

#endif
