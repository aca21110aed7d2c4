/* The events of a range, gaps included, in order of time. */
#ifndef QUERY_ENGINE_EVENTS_H
#define QUERY_ENGINE_EVENTS_H

#include "query/engine/time_order.h"

struct thread_event {
    const struct thread_row *thread;
    struct event event;
    uint64_t serial; /* unique in the thread */
};

/* It must not move between opening and closing. Close it even if opening fails. */
struct event_reader {
    struct time_order order;
    struct replay *replay;
    const struct span *span;
    struct buffer *gathered;
    uint64_t serial;
};

bool events_open(struct event_reader *reader, struct store *store, const struct range *range,
                 bool reverse, struct error *error);

/* Sets *event, valid until the next call; NULL after the last. */
bool events_next(struct event_reader *reader, const struct thread_event **event,
                 struct error *error);

void events_close(struct event_reader *reader);

/* A program can write any 64-bit number into its trace, even UNKNOWN. */
static inline bool event_has_value(const struct event *event)
{
    return event->value != UNKNOWN || event->kind == EVENT_PTWRITE ||
           event->kind == EVENT_INSTRUMENTATION;
}

#endif
