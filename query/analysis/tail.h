/* Why the slowest hundredth of the calls are slow: each is explained, and they are grouped by their
 * largest cause. */
#ifndef QUERY_ANALYSIS_TAIL_H
#define QUERY_ANALYSIS_TAIL_H

#include "query/analysis/explain.h"

enum { TAIL_FRACTION = 100, MOST_TAIL_CALLS_EXPLAINED = 1000 };

struct tail_group {
    uint64_t calls;
    double extra[2]; /* their sum, by enum measure */
    struct call slowest;
    struct explanation explanation; /* of that; without findings if none is measurably slower */
};

struct tail {
    uint64_t calls, explained;     /* the latter are spread evenly over the former */
    vec(struct tail_group) groups; /* the largest first */
};

/* Release the result also after a failure. */
bool tail_explain(struct baseline *baseline, bool is_fixed, struct tail *tail, struct error *error);
void tail_release(struct tail *tail);

#endif
