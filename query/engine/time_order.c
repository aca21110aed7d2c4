#include "query/engine/time_order.h"

/* One thread's part of the order. */
struct thread_queue {
    struct span span;
    struct id_list chunks;
    size_t chunks_taken;
    struct chunk_row chunk; /* the next to gather from, once `items` is used up */
    struct buffer items;
    size_t bytes_taken;
    uint64_t time; /* of the next item; for a chunk not yet gathered, a bound on it */
};

static void free_queue(struct thread_queue *queue)
{
    vec_free(&queue->chunks);
    vec_free(&queue->items);
    alloc_free(queue);
}

/* Takes over the list. */
static void add_queue(struct time_order *order, const struct span *span, struct id_list *chunks)
{
    struct thread_queue *queue = alloc_zeroed(1, sizeof *queue);
    queue->span = *span;
    queue->chunks = *chunks;
    *chunks = (struct id_list){0};
    if (queue->chunks.count)
        vec_push(&order->heap, queue);
    else
        free_queue(queue);
}

bool time_order_add_range(struct time_order *order, const struct range *range,
                          enum chunk_filter filter, const struct function_set *functions,
                          struct error *error)
{
    vec_each (span, range) {
        struct id_list chunks = {0};
        bool listed = span_chunks(order->store, span, filter, functions, &chunks, error);
        add_queue(order, span, &chunks);
        if (!listed)
            return false;
    }
    return true;
}

static bool comes_first(const struct time_order *order, const struct thread_queue *a,
                        const struct thread_queue *b)
{
    bool earlier = a->time != b->time ? a->time < b->time : a->span.thread->id < b->span.thread->id;
    return earlier != order->reverse;
}

static void sift_down(struct time_order *order, size_t place)
{
    struct thread_queue **heap = order->heap.data;
    for (size_t child; (child = 2 * place + 1) < order->heap.count; place = child) {
        if (child + 1 < order->heap.count && comes_first(order, heap[child + 1], heap[child]))
            child++;
        if (comes_first(order, heap[place], heap[child]))
            break;
        struct thread_queue *parent = heap[place];
        heap[place] = heap[child];
        heap[child] = parent;
    }
}

static const void *next_item(const struct time_order *order, const struct thread_queue *queue)
{
    return queue->items.data +
           (order->reverse ? queue->items.count - queue->bytes_taken - order->source.item_size
                           : queue->bytes_taken);
}

static void set_time(struct thread_queue *queue, uint64_t time)
{
    queue->time = time == UNKNOWN ? 0 : time;
}

static bool take_chunk(struct time_order *order, struct thread_queue *queue, struct error *error)
{
    size_t taken = queue->chunks_taken++;
    uint64_t ordinal = queue->chunks.data[order->reverse ? queue->chunks.count - 1 - taken : taken];
    if (!chunk_by_ordinal(order->store, queue->span.thread, ordinal, &queue->chunk, error))
        return false;
    uint64_t tsc = order->reverse ? queue->chunk.last_tsc : queue->chunk.first_tsc;
    set_time(queue, (order->source.ns_only ? store_ns : store_order_time)(order->store, tsc));
    return true;
}

/* Finds the first queue's next time, and puts the queue in its place. */
static bool requeue(struct time_order *order, struct error *error)
{
    struct thread_queue *queue = order->heap.data[0];
    if (queue->bytes_taken < queue->items.count) {
        if (order->heap.count > 1)
            set_time(queue, order->source.time_of(order->source.context, next_item(order, queue)));
    } else {
        /* The last item stays valid, and queues that wait hold no memory. */
        vec_free(&order->spare);
        order->spare = queue->items;
        queue->items = (struct buffer){0};
        queue->bytes_taken = 0;
        if (queue->chunks_taken == queue->chunks.count) {
            free_queue(queue);
            order->heap.data[0] = order->heap.data[--order->heap.count];
        } else if (!take_chunk(order, queue, error)) {
            return false;
        }
    }
    sift_down(order, 0);
    return true;
}

bool time_order_next(struct time_order *order, const void **item, struct error *error)
{
    for (size_t i = order->started ? 0 : order->heap.count; i--;) {
        if (!take_chunk(order, order->heap.data[i], error))
            return false;
        sift_down(order, i);
    }
    order->started = true;

    for (*item = NULL; !*item && order->heap.count;) {
        struct thread_queue *queue = order->heap.data[0];
        if (queue->items.count) {
            *item = next_item(order, queue);
            queue->bytes_taken += order->source.item_size;
        } else {
            vec_free(&queue->items);
            queue->items = (struct buffer){order->spare.data, 0, order->spare.capacity};
            order->spare = (struct buffer){0};
            if (!order->source.gather(order->source.context, &queue->span, &queue->chunk,
                                      &queue->items, error))
                return false;
        }
        if (!requeue(order, error))
            return false;
    }
    return true;
}

void time_order_release(struct time_order *order)
{
    vec_each (queue, &order->heap)
        free_queue(*queue);
    vec_free(&order->heap);
    vec_free(&order->spare);
}
