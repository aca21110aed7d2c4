/* A time for every instruction, interpolated between timing packets. For pictures only: an answer
 * to a query never has an invented time.
 *
 * Where tracing paused between two packets (a switch, a system call, a gap), the instructions get
 * the pace that they have elsewhere, and the pause gets the rest. */
#ifndef QUERY_EXPORT_TIMEBASE_H
#define QUERY_EXPORT_TIMEBASE_H

#include "query/engine/range.h"

/* The place before an instruction: when the last one ended, and when this one starts. */
struct boundary {
    uint64_t arrival, departure;
    uint64_t limit; /* the next time that is known */
};

struct time_point {
    uint64_t index, ns;
    uint64_t pause; /* the index of the last pause since the point before, or UNKNOWN */
};

/* It reads the thread's times a chunk ahead of its user. Start with {.store = store}. */
struct timebase {
    struct store *store;
    struct replay *replay;
    const struct thread_row *thread;
    uint64_t next_chunk, pause;
    bool exhausted;
    vec(struct time_point) points;
    size_t at;                  /* the current stretch ends at this point */
    double pace;                /* in it, in nanoseconds an instruction */
    uint64_t even_until;        /* its end, or 0 if it has a pause */
    uint64_t run_ns, run_count; /* of the stretches without a pause so far */
};

/* The span's thread must have times. */
bool timebase_start(struct timebase *timebase, const struct span *span, struct error *error);

/* `index` must rise from call to call. */
bool timebase_any_boundary(struct timebase *timebase, uint64_t index, struct boundary *boundary,
                           struct error *error);

/* The same, with the usual case inline. */
static inline bool timebase_boundary(struct timebase *timebase, uint64_t index,
                                     struct boundary *boundary, struct error *error)
{
    if (unlikely(index >= timebase->even_until))
        return timebase_any_boundary(timebase, index, boundary, error);
    const struct time_point *to = &timebase->points.data[timebase->at], *from = to - 1;
    uint64_t run = (uint64_t)(int64_t)(timebase->pace * (double)(int64_t)(index - from->index));
    uint64_t ns = MIN_OF(from->ns + run, to->ns);
    *boundary = (struct boundary){ns, ns, to->ns};
    return true;
}

void timebase_release(struct timebase *timebase);

#endif
