/* When threads waited, so that the duration of any call can be split. Reading it takes a replay,
 * and its memory follows the number of waits. */
#ifndef QUERY_ANALYSIS_WAIT_HISTORY_H
#define QUERY_ANALYSIS_WAIT_HISTORY_H

#include "query/analysis/waits.h"
#include "query/engine/calls.h"

/* A step of time that was a wait. */
struct past_wait {
    uint32_t thread;
    uint64_t end_ns;
    struct waits so_far; /* of all items up to this one */
};

/* By thread and time. Release it with vec_free(). */
struct wait_history {
    struct past_wait *data;
    size_t count, capacity;
};

/* Covers the calls that lie in the range. It replays the chunks that have events. */
bool wait_history_read(struct store *store, const struct range *range, struct wait_history *history,
                       struct error *error);

/* Covers the calls of the functions that start in the range. */
bool wait_history_of_calls(struct store *store, const struct range *range,
                           const struct function_set *functions, struct wait_history *history,
                           struct error *error);

/* Both are UNKNOWN for a call without times, or one that moved to another thread. */
struct waits waits_of_call(const struct wait_history *history, const struct call *call);

#endif
