/* Why a call took longer than the typical calls of its function. */
#ifndef QUERY_ANALYSIS_EXPLAIN_H
#define QUERY_ANALYSIS_EXPLAIN_H

#include "query/analysis/branches.h"
#include "query/analysis/causes.h"

struct explanation {
    uint64_t resolution_ns; /* UNKNOWN without time */
    enum measure measure;
    uint64_t other_calls; /* complete ones, in the range */
    uint64_t compared;    /* how many of them stand for a typical call */
    double typical[2];    /* their mean, by enum measure */
    bool timed;           /* the call and those have durations */
    double extra;         /* in `measure`; 0 if the call is not measurably above the typical */
    struct finding_list findings;
    struct divergence divergence;
};

/* Compares the call with others of its function that start in the range. `measure` is NULL to
 * choose time wherever the clock is fine enough. Release the result also after a failure. */
bool explain_call(struct store *store, const struct call *call, const struct range *range,
                  const enum measure *measure, struct explanation *explanation,
                  struct error *error);
void explanation_release(struct explanation *explanation);

#endif
