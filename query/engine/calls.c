#include "query/engine/calls.h"

#include "query/engine/time_order.h"

struct call_reader {
    struct time_order order;
    struct replay *replay;
    struct function_set functions;
    struct call_filter filter;
    bool filtered; /* the replay reports other functions too */

    const struct span *span;
    struct buffer *gathered;
    struct under_search under;
    struct call_list outer;

    const struct call *replayed; /* the order's next, if it is not yet handed out */
    struct call_list rows;
    size_t rows_taken;
};

/* Of calls that start together, the outer one comes first. */
static int compare_entries(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    if (a->thread != b->thread)
        return a->ns != b->ns ? ORDER_OF(a->ns, b->ns) : ORDER_OF(a->thread, b->thread);
    return a->index != b->index ? ORDER_OF(a->index, b->index)
                                : ORDER_OF(b->end_index, a->end_index);
}

static int compare_rows(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    return a->ns != b->ns ? ORDER_OF(a->ns, b->ns) : compare_entries(a, b);
}

/* What the frames from the outermost up to one have in common. */
struct ancestry {
    uint32_t frames;
    bool has_under;
};

struct ancestries {
    struct map by_frame;
    struct arena memory;
};

/* Sets the call's depth, and whether it is under the filter's functions. */
static bool place_row(struct store *store, uint64_t id, struct call_filter filter,
                      struct ancestries *known, struct call *call, bool *is_under,
                      struct error *error)
{
    struct link {
        uint64_t id;
        uint32_t function;
    };
    vec(struct link) chain = {0};
    const struct ancestry *found = NULL;
    struct frame_row row;
    struct stack_reader reader = {0};
    bool ok = store_stack_frame(store, &reader, id, &row, error);
    while (ok && (id = row.parent) && !(found = map_get(&known->by_frame, id))) {
        ok = store_stack_frame(store, &reader, id, &row, error);
        vec_push(&chain, (struct link){id, row.frame.function});
    }
    struct ancestry below = found ? *found : (struct ancestry){0};
    while (ok && chain.count) {
        struct link link = chain.data[--chain.count];
        below.frames++;
        below.has_under |= filter.under && function_set_has(filter.under, link.function);
        map_put(&known->by_frame, link.id, arena_copy(&known->memory, &below, sizeof below));
    }
    vec_free(&chain);
    call->depth = below.frames;
    *is_under = !filter.under || below.has_under;
    return ok;
}

bool replay_is_under(const struct replay *replay, const struct function_set *under,
                     struct under_search *search)
{
    if (!under)
        return true;
    struct call_stack stack = replay_stack(replay);
    size_t below = stack.depth - 1, seen = search->slot == replay_slot(replay) ? below : 0;
    while (seen && stack.frames[seen - 1].entry_index >= search->index)
        seen--;
    size_t first = search->first <= seen ? search->first : 0;
    for (; !first && seen < below; seen++)
        first = function_set_has(under, stack.frames[seen].function) ? seen + 1 : 0;
    *search = (struct under_search){replay_slot(replay), first, replay_index(replay)};
    return first;
}

bool calls_with_rows(struct store *store, const struct range *range,
                     const struct function_set *functions, struct call_filter filter,
                     struct call_list *calls, struct error *error)
{
    const struct span **spans = alloc_zeroed(store->threads.count + 1, sizeof *spans);
    struct frame_filter frames = {.thread = range->count == 1 ? range->data->thread->id : 0,
                                  .first = INT64_MAX,
                                  .least_instructions = filter.instructions,
                                  .least_ns = filter.ns};
    vec_each (span, range) {
        spans[span->thread->id] = span;
        frames.first = MIN_OF(frames.first, span->first);
        frames.end = MAX_OF(frames.end, span->end);
    }
    struct frame_keys keys = {0};
    struct ancestries known = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < (functions ? functions->count : 1); i++) {
        frames.function = functions ? functions->data[i] : 0;
        ok = store_list_frames(store, frames, &keys, error);
    }
    for (size_t i = 0; ok && i < keys.count; i++) {
        const struct frame_key *key = &keys.data[i];
        const struct span *span = store_thread(store, key->thread) ? spans[key->thread] : NULL;
        struct call call;
        bool is_under;
        if (span && span_has(span, key->index) &&
            (ok = store_frame_call(store, key->id, &call, error) &&
                  place_row(store, key->id, filter, &known, &call, &is_under, error)) &&
            is_under && !call.continued)
            vec_push(calls, call);
    }
    vec_free(&keys);
    map_free(&known.by_frame);
    arena_free(&known.memory);
    alloc_free(spans);
    return ok;
}

static void keep_call(void *context, const struct frame *frame, const struct call *call)
{
    struct call_reader *reader = context;
    if (call && !call->continued && span_has(reader->span, call->index) &&
        call_reaches(call, reader->filter) &&
        (!reader->filtered || function_set_has(&reader->functions, frame->function)) &&
        replay_is_under(reader->replay, reader->filter.under, &reader->under)) {
        struct call placed = *call;
        placed.depth = (uint32_t)replay_stack(reader->replay).depth - 1;
        buffer_append(reader->gathered, &placed, sizeof placed);
    }
}

static bool is_ordered(const struct call *calls, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (compare_entries(&calls[i - 1], &calls[i]) > 0)
            return false;
    return true;
}

/* Calls come in order of leaving. On one stack they nest, and a single pass from the last puts each
 * before those inside it. Only a switch of stacks leaves a need to sort. */
static void order_by_entry(struct call *calls, size_t count, struct call_list *outer)
{
    if (is_ordered(calls, count))
        return;
    size_t placed = count;
    for (size_t i = count; i--;) {
        struct call call = calls[i];
        while (outer->count && vec_last(outer)->index > call.index)
            calls[--placed] = outer->data[--outer->count];
        vec_push(outer, call);
    }
    while (outer->count)
        calls[--placed] = outer->data[--outer->count];
    if (!is_ordered(calls, count))
        qsort(calls, count, sizeof *calls, compare_entries);
}

static bool gather_calls(void *context, const struct span *span, const struct chunk_row *chunk,
                         struct buffer *items, struct error *error)
{
    struct call_reader *reader = context;
    struct call bound = longest_possible_call(reader->order.store, chunk);
    if (!call_reaches(&bound, reader->filter))
        return true;
    reader->span = span;
    reader->gathered = items;
    reader->under = (struct under_search){0};
    struct replay_observer observer = {reader, .leave = keep_call};
    if (reader->functions.count == 1)
        observer.only_function = reader->functions.data[0];
    if (!replay_load(reader->replay, chunk, error) ||
        !replay_run(reader->replay, UNKNOWN, &observer, error))
        return false;

    order_by_entry((void *)items->data, items->count / sizeof(struct call), &reader->outer);
    return true;
}

static uint64_t time_of_call(void *context, const void *item)
{
    (void)context;
    return ((const struct call *)item)->ns;
}

struct call_reader *calls_open(struct store *store, const struct range *range,
                               const struct function_set *functions, struct call_filter filter,
                               struct error *error)
{
    struct call_reader *reader = alloc_zeroed(1, sizeof *reader);
    reader->order = (struct time_order){
        .store = store,
        .source = {reader, sizeof(struct call), gather_calls, time_of_call, .ns_only = true}};
    reader->replay = replay_create(store);
    for (size_t i = 0; functions && i < functions->count; i++)
        vec_push(&reader->functions, functions->data[i]);
    reader->filter = filter;
    reader->filtered = reader->functions.count > 1;

    if (!calls_with_rows(store, range, functions, filter, &reader->rows, error) ||
        !time_order_add_range(&reader->order, range, functions ? CHUNKS_ENTERING : CHUNKS_ALL,
                              functions, error)) {
        calls_close(reader);
        return NULL;
    }
    vec_sort(&reader->rows, compare_rows);
    return reader;
}

bool calls_next(struct call_reader *reader, const struct call **call, struct error *error)
{
    const void *replayed = reader->replayed;
    if (!replayed && !time_order_next(&reader->order, &replayed, error))
        return false;
    const struct call *row =
        reader->rows_taken < reader->rows.count ? &reader->rows.data[reader->rows_taken] : NULL;
    bool row_first = row && (!replayed || compare_entries(row, replayed) <= 0);
    reader->rows_taken += row_first;
    reader->replayed = row_first ? replayed : NULL;
    *call = row_first ? row : replayed;
    return true;
}

void calls_close(struct call_reader *reader)
{
    if (!reader)
        return;
    time_order_release(&reader->order);
    replay_destroy(reader->replay);
    vec_free(&reader->functions);
    vec_free(&reader->rows);
    vec_free(&reader->outer);
    alloc_free(reader);
}
