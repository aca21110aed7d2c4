/* Why a call took longer than the typical calls of its function. */
#ifndef QUERY_ANALYSIS_EXPLAIN_H
#define QUERY_ANALYSIS_EXPLAIN_H

#include "query/analysis/branches.h"
#include "query/analysis/causes.h"

struct explanation {
    uint64_t resolution_ns; /* UNKNOWN without time */
    enum measure measure;
    uint64_t compared; /* how many calls stand for a typical call */
    double typical[2]; /* their mean, by enum measure */
    bool timed;        /* the call and those have durations */
    double extra;      /* in `measure`; 0 if the call is not measurably above the typical */
    struct finding_list findings;
    struct divergence divergence;
};

/* Typical calls, with which any number of slow ones can be compared. Start with it zeroed. */
struct baseline {
    struct store *store;
    const struct latency_request *request;
    uint64_t resolution_ns, calls;
    struct call_list typical;
    struct scan scan;
    struct profile profile;
};

/* From the request's calls, but not `call`, which may be NULL. The request must outlive it. */
bool baseline_find(struct store *store, const struct latency_request *request,
                   const struct call *call, struct baseline *baseline, struct error *error);
void baseline_release(struct baseline *baseline);

/* Unless `is_fixed`, the measure is time wherever the clock is fine enough, whatever the request
 * says. It leaves the divergence out. Release the result also after a failure. */
bool explain_call(struct baseline *baseline, const struct call *call, bool is_fixed,
                  struct explanation *explanation, struct error *error);
void explanation_release(struct explanation *explanation);

#endif
