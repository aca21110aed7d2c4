/* Measured calls with their names, apart from their store, so that stores can be added up. */
#ifndef QUERY_QUESTIONS_LATENCY_REPORT_H
#define QUERY_QUESTIONS_LATENCY_REPORT_H

#include "query/analysis/latency.h"

struct named_group {
    const char *name;           /* the caller's or the thread's; may be NULL */
    struct latency_group calls; /* without lists of calls */
    vec(struct cell) slowest;
};

/* Start with it zeroed. */
struct latency_report {
    const char *function;
    enum measure measure;
    uint64_t most_slowest, resolution_ns, unpaired_starts, unpaired_stops;
    struct named_group all;
    vec(struct named_group *) groups;
    struct map by_name;
    bool is_sum;                /* of stores, and so not yet sorted */
    struct histogram histogram; /* of all calls */
    struct arena memory;
};

/* Takes the distributions over. With `names_store`, the slowest calls say which store they are in,
 * and threads go by their names, which other stores share. */
bool latency_report_fill(struct latency_report *report, struct store *store,
                         const struct latency_request *request, struct latency *latency,
                         const char *function, bool names_store, struct error *error);

/* As in struct merging. */
bool latency_report_add(void *total, void *more, struct error *error);
void latency_report_release(void *total);

/* Sorts everything, and chooses the measure and the histogram. */
void latency_report_finish(struct latency_report *report);

#endif
