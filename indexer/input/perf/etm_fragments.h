/* Cuts perf's CoreSight buffers where tracing was stopped and started, as the AUX records say. */
#ifndef INDEXER_INPUT_PERF_ETM_FRAGMENTS_H
#define INDEXER_INPUT_PERF_ETM_FRAGMENTS_H

#include "indexer/input/perf/perf.h"

/* What the kernel took from a sink at one time, or just word of a loss. */
struct fragment {
    struct perf_origin origin;
    size_t order;
    struct stretch stretch;
    bool raw;
};

struct fragments {
    struct fragment *data;
    size_t count, capacity;
};

/* In order of time. An origin has the CPU, or if `per_thread` the tid, of its buffer. */
void perf_etm_fragments(struct perf_data *perf, bool per_thread, bool snapshots,
                        struct fragments *fragments);
void perf_etm_free_fragments(struct fragments *fragments);

#endif
