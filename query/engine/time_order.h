/* Hands out items that are gathered a chunk at a time, from all threads of a range, in order of
 * time. A chunk is opened only when its turn comes. Without time, thread follows thread. */
#ifndef QUERY_ENGINE_TIME_ORDER_H
#define QUERY_ENGINE_TIME_ORDER_H

#include "query/engine/chunks.h"

struct time_order_source {
    void *context;
    size_t item_size;
    /* Appends the chunk's items that lie in the span, in the order of the trace. */
    bool (*gather)(void *context, const struct span *span, const struct chunk_row *chunk,
                   struct buffer *items, struct error *error);
    /* As from store_order_time(); with `ns_only`, in nanoseconds or UNKNOWN. */
    uint64_t (*time_of)(void *context, const void *item);
    bool ns_only; /* the items keep no counter value */
};

/* Fill in the first three members, and zero the rest. */
struct time_order {
    struct store *store;
    struct time_order_source source;
    bool reverse;
    vec(struct thread_queue *) heap;
    struct buffer spare;
    bool started;
};

/* Adds each span with the chunks that span_chunks() gives, before the first time_order_next(). */
bool time_order_add_range(struct time_order *order, const struct range *range,
                          enum chunk_filter filter, const struct function_set *functions,
                          struct error *error);

/* Sets *item, valid until the next call; NULL after the last. */
bool time_order_next(struct time_order *order, const void **item, struct error *error);

void time_order_release(struct time_order *order);

#endif
