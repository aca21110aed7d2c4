/* Finds counts by replay, on all cores. */
#ifndef STORE_COUNTS_REPLAYED_H
#define STORE_COUNTS_REPLAYED_H

#include "store/counts/table.h"
#include "store/reader.h"
#include "store/summaries.h"

/* A part of a thread. Each end is the start of a chunk, or if its ordinal is UNKNOWN the
 * instruction with its index. What happens at one index can lie on either side of a chunk's start.
 */
struct count_interval {
    const struct thread_row *thread;
    struct summary_point from, to;
    uint64_t last_tsc; /* no later time counts; may be UNKNOWN */
};

struct count_intervals {
    struct count_interval *data;
    size_t count, capacity;
};

enum { ALL_COUNT_KINDS = (1 << COUNT_KINDS) - 1 };

/* Adds to the tables that have a bit in `kinds`. `factor` is 1 or -1. */
bool replay_counts(struct store *store, const struct count_intervals *intervals, unsigned kinds,
                   int factor, struct counts *counts, struct error *error);

#endif
