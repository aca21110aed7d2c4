/* The trace units of a cs_etm recording, and which of them a trace ID stands for. */
#ifndef INDEXER_INPUT_PERF_ETM_UNITS_H
#define INDEXER_INPUT_PERF_ETM_UNITS_H

#include "indexer/input/arm/etm_settings.h"
#include "indexer/input/perf/perf.h"

struct perf_etm_cpu {
    int32_t cpu;
    uint32_t sink; /* 0 where trace IDs are unique in the machine */
    struct etm_unit unit;
};

struct perf_etm_units {
    vec(struct perf_etm_cpu) cpus; /* at least one */
    struct map by_cpu, by_id;
    bool snapshots;
    bool perf_time; /* timestamps come from the counter behind perf's clock */
};

/* Release the units whether or not this succeeds. */
bool perf_etm_read_units(const struct perf_data *perf, struct perf_etm_units *units,
                         struct error *error);
void perf_etm_free_units(struct perf_etm_units *units);

/* NULL if there is none. */
const struct perf_etm_cpu *perf_etm_cpu(const struct perf_etm_units *units, int32_t cpu);

/* The unit with this ID among those that share a sink with `writer`, which may be NULL. */
const struct perf_etm_cpu *perf_etm_source(const struct perf_etm_units *units,
                                           const struct perf_etm_cpu *writer, uint8_t id);

#endif
