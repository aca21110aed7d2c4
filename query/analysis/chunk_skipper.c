#include "query/analysis/chunk_skipper.h"

#include "store/errors.h"

static bool keep_gap(void *context, const struct error_row *gap)
{
    struct frame_keys *keys = context;
    vec_push(keys, (struct frame_key){0, gap->event.index, gap->thread});
    return true;
}

static bool load_needed(struct chunk_skipper *skipper, struct error *error)
{
    struct frame_keys keys = {0};
    struct frame_filter filter = {.least_instructions = skipper->least.instructions,
                                  .least_ns = skipper->least.ns};
    bool ok = store_list_frames(skipper->store, filter, &keys, error);
    vec_each (thread, &skipper->store->threads) {
        struct span span = span_of(thread, 0, UNKNOWN);
        ok = ok && span_each_gap(skipper->store, &span, keep_gap, &keys, error);
    }
    frame_keys_sort(&keys);
    vec_each (key, &keys)
        vec_push(&skipper->needed, (struct needed_position){key->thread, key->index});
    vec_free(&keys);
    skipper->loaded = true;
    return ok;
}

/* One at the chunk's very end may belong to it too. */
static int compare_with_chunk(const void *key, const void *item)
{
    const struct chunk_row *chunk = key;
    const struct needed_position *needed_position = item;
    if (chunk->thread != needed_position->thread)
        return ORDER_OF(chunk->thread, needed_position->thread);
    return (chunk->first_index > needed_position->index) -
           (chunk->first_index + chunk->instructions < needed_position->index);
}

static bool is_short(const struct chunk_skipper *skipper, const struct chunk_row *chunk)
{
    const struct store *store = skipper->store;
    return chunk->instructions < skipper->least.instructions ||
           (chunk->first_tsc != UNKNOWN &&
            store_ns(store, chunk->last_tsc) - store_ns(store, chunk->first_tsc) <
                skipper->least.ns);
}

/* Replaces a frame's row by that of the outermost frame of its stack. */
static bool find_outermost(struct store *store, uint64_t *row, struct error *error)
{
    struct frame_row frame = {.parent = *row};
    for (struct stack_reader reader = {0}; frame.parent;)
        if (!store_stack_frame(store, &reader, *row = frame.parent, &frame, error))
            return false;
    return true;
}

bool skipper_may_skip(struct chunk_skipper *skipper, const struct chunk_row *chunk, bool *skip,
                      struct error *error)
{
    *skip = false;
    if (!is_short(skipper, chunk))
        return true;
    if (!skipper->loaded && !load_needed(skipper, error))
        return false;
    if (skipper->needed.count && bsearch(chunk, skipper->needed.data, skipper->needed.count,
                                         sizeof(struct needed_position), compare_with_chunk))
        return true;
    struct chunk_row next;
    int found = store_chunk(skipper->store, chunk->thread, chunk->ordinal + 1, &next, error);
    if (found <= 0)
        return !found;
    uint64_t before = chunk->frame, after = next.frame;
    if (!find_outermost(skipper->store, &before, error) ||
        !find_outermost(skipper->store, &after, error))
        return false;
    *skip = before == after;
    return true;
}

void skipper_release(struct chunk_skipper *skipper)
{
    vec_free(&skipper->needed);
}
