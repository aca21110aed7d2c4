#include "query/chunks.h"

#include <inttypes.h>

bool chunk_by_ordinal(struct store *store, const struct thread_row *thread, uint64_t ordinal,
                      struct chunk_row *chunk, struct error *error)
{
    int found = store_chunk(store, thread->id, ordinal, chunk, error);
    if (!found)
        return store_damaged(store, error, "chunk %" PRIu64 " of thread %s is missing", ordinal,
                             thread->label);
    return found > 0;
}

bool chunk_by_index(struct store *store, const struct thread_row *thread, uint64_t index,
                    struct chunk_row *chunk, struct error *error)
{
    int found = store_chunk_at(store, thread->id, index, chunk, error);
    if (!found)
        return store_damaged(store, error, "no chunk holds %s:%" PRIu64, thread->label, index);
    return found > 0;
}

bool span_ordinals(struct store *store, const struct span *span, struct ordinals *ordinals,
                   struct error *error)
{
    const struct thread_row *thread = span->thread;
    struct chunk_row chunk;
    *ordinals = (struct ordinals){0};
    if (span->first > thread->first_index) {
        if (!chunk_by_index(store, thread, span->first - 1, &chunk, error))
            return false;
        ordinals->first = chunk.ordinal;
    }
    if (span->end == thread_end(thread))
        return (!thread->instructions ||
                chunk_by_index(store, thread, span->end - 1, &chunk, error)) &&
               store_count_chunks(store, thread->id, &ordinals->end, error);
    if (!chunk_by_index(store, thread, span->end, &chunk, error))
        return false;
    ordinals->end = chunk.ordinal + 1;
    return true;
}

static bool add_listed(struct store *store, const struct thread_row *thread,
                       struct ordinals ordinals, uint64_t least_events, struct chunk_list *list,
                       struct error *error)
{
    sqlite3_stmt *rows = database_query(&store->database, error,
                                        "SELECT ordinal, events FROM chunks WHERE thread_id = ? "
                                        "AND ordinal >= ? AND ordinal < ? ORDER BY ordinal",
                                        "duu", thread->id, ordinals.first, ordinals.end);
    uint64_t seen = 0;
    int step;
    for (; (step = database_step(&store->database, rows, error)) > 0; seen++)
        if (column_u64(rows, 1) >= least_events)
            vec_push(list, column_u64(rows, 0));
    if (!step && ordinals.first + seen != ordinals.end)
        return store_damaged(store, error, "chunks of thread %s are missing", thread->label);
    return !step;
}

/* Narrows `ordinals` to the chunks from a stretch's first entry to its last. */
static bool narrow_to_entries(struct store *store, const struct thread_row *thread, uint64_t first,
                              uint64_t last, struct ordinals *ordinals, struct error *error)
{
    struct chunk_row chunk;
    int found = store_chunk_at(store, thread->id, first, &chunk, error);
    if (found > 0)
        ordinals->first = MAX_OF(ordinals->first, chunk.ordinal);
    if (found >= 0 && (found = store_chunk_at(store, thread->id, last, &chunk, error)) > 0)
        ordinals->end = MIN_OF(ordinals->end, chunk.ordinal + 1);
    return found >= 0;
}

static bool add_function(struct store *store, const struct thread_row *thread,
                         struct ordinals ordinals, uint32_t function, bool entering,
                         struct chunk_list *list, struct error *error)
{
    sqlite3_stmt *rows = database_query(
        &store->database, error,
        "SELECT stretch, chunk_mask, first_index, span FROM function_stretches WHERE "
        "function_id = ? AND thread_id = ? AND stretch BETWEEN ? AND ? AND entries >= ?",
        "dduud", function, thread->id, ordinals.first / STRETCH_CHUNKS,
        ordinals.end / STRETCH_CHUNKS, (uint32_t)entering);
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0) {
        struct ordinals wanted = ordinals;
        uint64_t first = column_u64(rows, 2);
        if (entering &&
            !narrow_to_entries(store, thread, first, first + column_u64(rows, 3), &wanted, error)) {
            sqlite3_reset(rows);
            return false;
        }
        for (uint64_t mask = column_u64(rows, 1); mask; mask &= mask - 1) {
            uint64_t ordinal =
                column_u64(rows, 0) * STRETCH_CHUNKS + (uint64_t)__builtin_ctzll(mask);
            if (ordinal >= wanted.first && ordinal < wanted.end)
                vec_push(list, ordinal);
        }
    }
    return !step;
}

static int compare_ordinals(const void *a, const void *b)
{
    return ORDER_OF(*(const uint64_t *)a, *(const uint64_t *)b);
}

bool span_chunks(struct store *store, const struct span *span, enum chunk_filter filter,
                 const struct function_set *functions, struct chunk_list *list, struct error *error)
{
    struct ordinals ordinals;
    if (!span_ordinals(store, span, &ordinals, error))
        return false;
    if (filter == CHUNKS_ALL || filter == CHUNKS_WITH_EVENTS)
        return add_listed(store, span->thread, ordinals, filter == CHUNKS_WITH_EVENTS, list, error);

    bool entering = filter == CHUNKS_ENTERING;
    vec_each (id, functions) {
        /* A return thunk has no frames, so the index does not know where it ran. */
        const struct function_row *function = store_function(store, *id, error);
        if (!function ||
            !(function->role == ROLE_RETURN_THUNK && !entering
                  ? add_listed(store, span->thread, ordinals, 0, list, error)
                  : add_function(store, span->thread, ordinals, *id, entering, list, error)))
            return false;
    }
    vec_sort(list, compare_ordinals);
    size_t kept = 0;
    vec_each (ordinal, list)
        if (!kept || list->data[kept - 1] != *ordinal)
            list->data[kept++] = *ordinal;
    list->count = kept;
    return true;
}
