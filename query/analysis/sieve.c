#include "query/analysis/sieve.h"

static bool load_landmarks(struct sieve *sieve, struct error *error)
{
    struct frame_keys keys = {0};
    struct frame_filter filter = {.least_instructions = sieve->least.instructions,
                                  .least_ns = sieve->least.ns};
    struct database *database = &sieve->store->database;
    sqlite3_stmt *rows =
        store_list_frames(sieve->store, filter, &keys, error)
            ? database_query(database, error, "SELECT thread_id, insn_index FROM errors", "")
            : NULL;
    int step;
    while ((step = database_step(database, rows, error)) > 0)
        vec_push(&keys, (struct frame_key){0, column_u64(rows, 1), column_id(rows, 0)});
    frame_keys_sort(&keys);
    vec_each (key, &keys)
        vec_push(&sieve->landmarks, (struct landmark){key->thread, key->index});
    vec_free(&keys);
    sieve->loaded = true;
    return !step;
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
