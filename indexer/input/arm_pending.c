/* Keeps the indexer linking until the Arm readers exist. */
#include "indexer/input/perf/perf.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

bool snapshot_open(struct recording *recording, const struct index_options *options,
                   const struct source *source, struct error *error)
{
    return fail(error, "Arm snapshots are not supported");
}

bool raw_etm_open(struct recording *recording, const struct index_options *options,
                  const struct source *source, struct error *error)
{
    return fail(error, "raw ETM is not supported");
}

bool perf_etm_open(struct perf_data *perf, struct error *error)
{
    return fail(error, "CoreSight is not supported");
}
