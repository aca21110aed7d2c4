#include "query/engine/events.h"

static void keep_event(void *context, const struct event *event)
{
    struct event_reader *reader = context;
    struct thread_event item = {reader->span->thread, *event, reader->serial++};
    if (span_has_event(reader->span, event))
        buffer_append(reader->gathered, &item, sizeof item);
}

static bool gather_events(void *context, const struct span *span, const struct chunk_row *chunk,
                          struct buffer *items, struct error *error)
{
    struct event_reader *reader = context;
    reader->span = span;
    reader->gathered = items;
    reader->serial = chunk->ordinal << 32;
    return replay_load(reader->replay, chunk, error) &&
           replay_run(reader->replay, span->end,
                      &(struct replay_observer){reader, .event = keep_event}, error);
}

static uint64_t time_of_event(void *context, const void *item)
{
    const struct event_reader *reader = context;
    return store_order_time(reader->order.store, ((const struct thread_event *)item)->event.tsc);
}

bool events_open(struct event_reader *reader, struct store *store, const struct range *range,
                 bool reverse, struct error *error)
{
    *reader = (struct event_reader){
        {store,
         {reader, sizeof(struct thread_event), gather_events, .time_of = time_of_event},
         .reverse = reverse},
        .replay = replay_create(store)};
    return time_order_add_range(&reader->order, range, CHUNKS_WITH_EVENTS, NULL, error);
}

bool events_next(struct event_reader *reader, const struct thread_event **event,
                 struct error *error)
{
    const void *item = NULL;
    bool ok = time_order_next(&reader->order, &item, error);
    *event = item;
    return ok;
}

void events_close(struct event_reader *reader)
{
    time_order_release(&reader->order);
    replay_destroy(reader->replay);
}
