/* What other threads did while one was switched out, and which of them probably woke it. A trace of
 * instructions has no arguments of system calls, so the waker is an inference from names and order.
 */
#ifndef QUERY_ANALYSIS_WAKERS_H
#define QUERY_ANALYSIS_WAKERS_H

#include "query/engine/stack.h"

enum { MOST_RUNNERS = 5 };

struct runner {
    const struct thread_row *thread;
    uint64_t instructions;
    uint32_t function; /* that ran most of them */
};

struct wait_story {
    uint64_t from_ns, to_ns;             /* UNKNOWN if the thread was not switched out there */
    struct runner runners[MOST_RUNNERS]; /* the busiest first */
    size_t runner_count, other_threads;

    /* The last call that can wake such a wait, before the thread resumed. */
    const struct thread_row *waker; /* NULL if there is none */
    uint64_t waker_index, waker_ns;
    struct shown_frame waking, waking_caller; /* the latter's function may be NULL */
};

/* The wait is just after instruction `index`, or just before it if that was interrupted. */
bool wait_story_read(struct store *store, const struct thread_row *thread, uint64_t index,
                     struct wait_story *story, struct error *error);

#endif
