/* How long the calls of a function take. */
#ifndef QUERY_ANALYSIS_LATENCY_H
#define QUERY_ANALYSIS_LATENCY_H

#include "query/analysis/distribution.h"
#include "query/analysis/marked_spans.h"
#include "query/analysis/wait_history.h"
#include "query/engine/calls.h"

enum measure { MEASURE_TIME, MEASURE_INSTRUCTIONS };

static inline const char *measure_name(enum measure measure)
{
    return measure == MEASURE_TIME ? "time" : "instructions";
}

static inline uint64_t call_measure(const struct call *call, enum measure measure)
{
    return measure == MEASURE_TIME ? call->duration_ns : call->instructions;
}

/* False without a clock, and for a call that starts before its thread's first time. */
static inline bool call_is_timed(const struct call *call)
{
    return call->ns != 0;
}

enum latency_split { SPLIT_BY_CALLER, SPLIT_BY_THREAD, SPLIT_NONE };

struct latency_request {
    const struct range *range;
    const struct function_set *functions;
    enum latency_split split;
    enum measure measure;               /* what makes a call slow */
    uint64_t slowest;                   /* how many to keep in each group */
    uint64_t sample;                    /* the same, for an unbiased sample */
    const struct wait_history *history; /* may be NULL */
    const struct function_set *under;   /* as in struct call_filter */
    struct markers *markers; /* if not NULL, its spans take the place of the functions' calls */
};

/* Only `incomplete` counts the calls that are not complete. */
struct latency_group {
    uint32_t key; /* the caller's or the thread's ID */
    uint64_t incomplete;
    struct distribution of[2]; /* by enum measure; calls without a time are not in the first */
    /* With a history: the waits of the calls for which it tells them, and those calls' duration. */
    struct waits waits;
    uint64_t split_ns;
    struct call_list slowest, sample; /* both slowest first */
};

struct latency {
    struct latency_group all;
    vec(struct latency_group) groups; /* the one with the most calls first; none if not split */
};

/* Release the result also after a failure. */
bool latency_measure(struct store *store, const struct latency_request *request,
                     struct latency *latency, struct error *error);
void latency_release(struct latency *latency);

/* All but the lists of calls. The distributions of `into` must not be sorted yet. */
void latency_group_add(struct latency_group *into, const struct latency_group *from);
void latency_group_release(struct latency_group *group);

static inline uint64_t latency_count(const struct latency_group *group)
{
    return group->of[MEASURE_INSTRUCTIONS].count;
}

#endif
