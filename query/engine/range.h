/* POSITION and RANGE, from what a user types to stretches of threads. */
#ifndef QUERY_ENGINE_RANGE_H
#define QUERY_ENGINE_RANGE_H

#include "store/replay.h"
#include "store/span.h"

/* Each may be NULL. */
struct range_text {
    const char *thread, *from, *to;
};

bool range_resolve(struct store *store, struct range_text text, struct range *range,
                   struct error *error);

/* Gives spans of one instruction: one span, or one a thread for a time without a thread.
 * `thread` stands in if the position names none, and may be NULL. */
bool position_resolve(struct store *store, const char *position, const char *thread,
                      struct range *range, struct error *error);

/* A POSITION that can mean a moment of every thread. */
struct instant {
    const struct thread_row *thread; /* NULL if it names none */
    enum { INSTANT_INSTRUCTION, INSTANT_TIME, INSTANT_END } kind;
    uint64_t index;               /* of an instruction */
    uint64_t first_tsc, last_tsc; /* the ticks of a time */
};

/* `end` is an instruction if it has a thread, or if only one ran. */
bool instant_resolve(struct store *store, const char *position, const char *thread,
                     struct instant *moment, struct error *error);

/* The time of the trace's last event; 0 if it has no times. */
uint64_t store_last_tsc(const struct store *store);

/* Whether `text` has the form of a POSITION. */
bool is_position(const char *text);

/* The first instruction at or after `tsc`; thread_end() if there is none. */
bool thread_index_at(struct store *store, const struct thread_row *thread, uint64_t tsc,
                     uint64_t *index, struct error *error);

/* Whether the range is all of the store. */
bool range_is_whole(const struct store *store, const struct range *range);

static inline uint64_t range_instructions(const struct range *range)
{
    uint64_t count = 0;
    vec_each (span, range)
        count += span->end - span->first;
    return count;
}

static inline uint64_t store_instructions(const struct store *store)
{
    uint64_t count = 0;
    vec_each (thread, &store->threads)
        count += thread->instructions;
    return count;
}

/* [first, end), cut to the thread's instructions. */
static inline struct span span_of(const struct thread_row *thread, uint64_t first, uint64_t end)
{
    first = MIN_OF(MAX_OF(first, thread->first_index), thread_end(thread));
    end = MAX_OF(MIN_OF(end, thread_end(thread)), first);
    return (struct span){thread, first, end, UNKNOWN, UNKNOWN};
}

static inline bool span_has(const struct span *span, uint64_t index)
{
    return index >= span->first && index < span->end;
}

/* UNKNOWN if `tsc` is, or if the store has no conversion. */
static inline uint64_t store_ns(const struct store *store, uint64_t tsc)
{
    return tsc == UNKNOWN || !store->clock.mult ? UNKNOWN : clock_ns(&store->clock, tsc);
}

/* The first tick at or after `ns`. The clock wraps, so a far future would pass for the past. */
static inline uint64_t store_tsc(const struct store *store, uint64_t ns)
{
    return clock_tsc(&store->clock, MIN_OF(ns, INT64_MAX / 2));
}

/* What orders things of different threads: nanoseconds, or without a clock the counter. */
static inline uint64_t store_order_time(const struct store *store, uint64_t tsc)
{
    return tsc == UNKNOWN ? 0 : store->clock.mult ? store_ns(store, tsc) : tsc;
}

/* Whether the thread's nanoseconds mean anything; if not, show them as unknown. */
static inline bool thread_has_ns(const struct store *store, const struct thread_row *thread)
{
    return store_ns(store, thread->last_tsc) != UNKNOWN;
}

#endif
