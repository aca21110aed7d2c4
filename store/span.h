/* Stretches of threads, as a RANGE selects them. */
#ifndef STORE_SPAN_H
#define STORE_SPAN_H

#include "store/rows.h"

/* The instructions [first, end) of a thread, with the events before each of them. It can be empty
 * and still hold events. */
struct span {
    const struct thread_row *thread;
    uint64_t first, end;
    uint64_t from_tsc, to_tsc; /* UNKNOWN unless that end was given as a time */
};

/* At most one span a thread, in the order of the threads. Release it with vec_free(). */
struct range {
    struct span *data;
    size_t count, capacity;
};

static inline uint64_t thread_end(const struct thread_row *thread)
{
    return thread->first_index + thread->instructions;
}

static inline bool span_is_whole(const struct span *span)
{
    return span->end - span->first == span->thread->instructions;
}

static inline bool span_is_window(const struct span *span)
{
    return span->from_tsc != UNKNOWN || span->to_tsc != UNKNOWN;
}

/* The longest comes first. */
static inline int compare_spans_by_length(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    int order = ORDER_OF(b->end - b->first, a->end - a->first);
    return order ? order : ORDER_OF(a->thread->id, b->thread->id);
}

/* Events after the last instruction belong to a span that ends with its thread, or at a time. */
static inline bool span_has_event(const struct span *span, const struct event *event)
{
    if (event->index < span->first || event->index > span->end)
        return false;
    if (event->index == span->end && span->to_tsc == UNKNOWN &&
        span->end != thread_end(span->thread))
        return false;
    /* A gap lasts from one instruction to the next, whatever the time of its event. */
    if (event_is_gap(event->kind) || event->tsc == UNKNOWN)
        return true;
    return (span->from_tsc == UNKNOWN || event->tsc >= span->from_tsc) &&
           event->tsc <= span->to_tsc;
}

#endif
