#include "query/sweep.h"

/* One thread's part of the sweep. */
struct sweep_lane {
    struct span span;
    struct id_list chunks;
    size_t chunks_taken;
    struct chunk_row chunk; /* the next to gather from, once `items` is used up */
    struct buffer items;
    size_t bytes_taken;
    uint64_t time; /* of the next item; for a chunk not yet gathered, a bound on it */
};

static void free_lane(struct sweep_lane *lane)
{
    vec_free(&lane->chunks);
    vec_free(&lane->items);
    free(lane);
}

/* Takes over the list. */
static void add_lane(struct sweep *sweep, const struct span *span, struct id_list *chunks)
{
    struct sweep_lane *lane = alloc_zeroed(1, sizeof *lane);
    lane->span = *span;
    lane->chunks = *chunks;
    *chunks = (struct id_list){0};
    if (lane->chunks.count)
        vec_push(&sweep->heap, lane);
    else
        free_lane(lane);
}

bool sweep_add_range(struct sweep *sweep, const struct range *range, enum chunk_filter filter,
                     const struct function_set *functions, struct error *error)
{
    vec_each (span, range) {
        struct id_list chunks = {0};
        bool listed = span_chunks(sweep->store, span, filter, functions, &chunks, error);
        add_lane(sweep, span, &chunks);
        if (!listed)
            return false;
    }
    return true;
}

static bool comes_first(const struct sweep *sweep, const struct sweep_lane *a,
                        const struct sweep_lane *b)
{
    bool earlier = a->time != b->time ? a->time < b->time : a->span.thread->id < b->span.thread->id;
    return earlier != sweep->reverse;
}

static void sift_down(struct sweep *sweep, size_t place)
{
    struct sweep_lane **heap = sweep->heap.data;
    for (size_t child; (child = 2 * place + 1) < sweep->heap.count; place = child) {
        if (child + 1 < sweep->heap.count && comes_first(sweep, heap[child + 1], heap[child]))
            child++;
        if (comes_first(sweep, heap[place], heap[child]))
            break;
        struct sweep_lane *parent = heap[place];
        heap[place] = heap[child];
        heap[child] = parent;
    }
}

static const void *next_item(const struct sweep *sweep, const struct sweep_lane *lane)
{
    return lane->items.data + (sweep->reverse
                                   ? lane->items.count - lane->bytes_taken - sweep->source.item_size
                                   : lane->bytes_taken);
}

static void set_time(struct sweep_lane *lane, uint64_t time)
{
    lane->time = time == UNKNOWN ? 0 : time;
}

static bool take_chunk(struct sweep *sweep, struct sweep_lane *lane, struct error *error)
{
    size_t taken = lane->chunks_taken++;
    uint64_t ordinal = lane->chunks.data[sweep->reverse ? lane->chunks.count - 1 - taken : taken];
    if (!chunk_by_ordinal(sweep->store, lane->span.thread, ordinal, &lane->chunk, error))
        return false;
    uint64_t tsc = sweep->reverse ? lane->chunk.last_tsc : lane->chunk.first_tsc;
    set_time(lane, (sweep->source.ns_only ? store_ns : store_moment)(sweep->store, tsc));
    return true;
}

/* Finds the first lane's next time, and puts the lane in its place. */
static bool requeue(struct sweep *sweep, struct error *error)
{
    struct sweep_lane *lane = sweep->heap.data[0];
    if (lane->bytes_taken < lane->items.count) {
        if (sweep->heap.count > 1)
            set_time(lane, sweep->source.time_of(sweep->source.context, next_item(sweep, lane)));
    } else {
        /* The last item stays valid, and lanes that wait hold no memory. */
        vec_free(&sweep->spare);
        sweep->spare = lane->items;
        lane->items = (struct buffer){0};
        lane->bytes_taken = 0;
        if (lane->chunks_taken == lane->chunks.count) {
            free_lane(lane);
            sweep->heap.data[0] = sweep->heap.data[--sweep->heap.count];
        } else if (!take_chunk(sweep, lane, error)) {
            return false;
        }
    }
    sift_down(sweep, 0);
    return true;
}

bool sweep_next(struct sweep *sweep, const void **item, struct error *error)
{
    for (size_t i = sweep->started ? 0 : sweep->heap.count; i--;) {
        if (!take_chunk(sweep, sweep->heap.data[i], error))
            return false;
        sift_down(sweep, i);
    }
    sweep->started = true;

    for (*item = NULL; !*item && sweep->heap.count;) {
        struct sweep_lane *lane = sweep->heap.data[0];
        if (lane->items.count) {
            *item = next_item(sweep, lane);
            lane->bytes_taken += sweep->source.item_size;
        } else {
            vec_free(&lane->items);
            lane->items = (struct buffer){sweep->spare.data, 0, sweep->spare.capacity};
            sweep->spare = (struct buffer){0};
            if (!sweep->source.gather(sweep->source.context, &lane->span, &lane->chunk,
                                      &lane->items, error))
                return false;
        }
        if (!requeue(sweep, error))
            return false;
    }
    return true;
}

void sweep_release(struct sweep *sweep)
{
    vec_each (lane, &sweep->heap)
        free_lane(*lane);
    vec_free(&sweep->heap);
    vec_free(&sweep->spare);
}
