#include "query/analysis/sieve.h"

#include "store/errors.h"

static bool keep_gap(void *context, const struct error_row *gap)
{
    struct frame_keys *keys = context;
    vec_push(keys, (struct frame_key){0, gap->event.index, gap->thread});
    return true;
}

static bool load_landmarks(struct sieve *sieve, struct error *error)
{
    struct frame_keys keys = {0};
    struct frame_filter filter = {.least_instructions = sieve->least.instructions,
                                  .least_ns = sieve->least.ns};
    bool ok = store_list_frames(sieve->store, filter, &keys, error);
    vec_each (thread, &sieve->store->threads) {
        struct span span = span_of(thread, 0, UNKNOWN);
        ok = ok && span_each_gap(sieve->store, &span, keep_gap, &keys, error);
    }
    frame_keys_sort(&keys);
    vec_each (key, &keys)
        vec_push(&sieve->landmarks, (struct landmark){key->thread, key->index});
    vec_free(&keys);
    sieve->loaded = true;
    return ok;
}

/* One at the chunk's very end may belong to it too. */
static int compare_with_chunk(const void *key, const void *item)
{
    const struct chunk_row *chunk = key;
    const struct landmark *landmark = item;
    if (chunk->thread != landmark->thread)
        return ORDER_OF(chunk->thread, landmark->thread);
    return (chunk->first_index > landmark->index) -
           (chunk->first_index + chunk->instructions < landmark->index);
}

static bool is_short(const struct sieve *sieve, const struct chunk_row *chunk)
{
    const struct store *store = sieve->store;
    return chunk->instructions < sieve->least.instructions ||
           (chunk->first_tsc != UNKNOWN &&
            store_ns(store, chunk->last_tsc) - store_ns(store, chunk->first_tsc) < sieve->least.ns);
}

/* Replaces a frame's row by that of the outermost frame of its stack. */
static bool find_outermost(struct store *store, uint64_t *row, struct error *error)
{
    struct frame_row frame = {.parent = *row};
    for (size_t depth = 0; frame.parent && depth < MAX_STACK_DEPTH; depth++)
        if (!store_frame(store, *row = frame.parent, &frame, error))
            return false;
    return true;
}

bool sieve_is_dull(struct sieve *sieve, const struct chunk_row *chunk, bool *dull,
                   struct error *error)
{
    *dull = false;
    if (!is_short(sieve, chunk))
        return true;
    if (!sieve->loaded && !load_landmarks(sieve, error))
        return false;
    if (sieve->landmarks.count && bsearch(chunk, sieve->landmarks.data, sieve->landmarks.count,
                                          sizeof(struct landmark), compare_with_chunk))
        return true;
    struct chunk_row next;
    int found = store_chunk(sieve->store, chunk->thread, chunk->ordinal + 1, &next, error);
    if (found <= 0)
        return !found;
    uint64_t before = chunk->frame, after = next.frame;
    if (!find_outermost(sieve->store, &before, error) ||
        !find_outermost(sieve->store, &after, error))
        return false;
    *dull = before == after;
    return true;
}

void sieve_release(struct sieve *sieve)
{
    vec_free(&sieve->landmarks);
}
