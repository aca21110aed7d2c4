#include "query/engine/chunks.h"

#include <inttypes.h>

#include "store/base/records.h"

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
    if (span->end >= thread_end(thread))
        return (!thread->instructions ||
                chunk_by_index(store, thread, thread_end(thread) - 1, &chunk, error)) &&
               store_count_chunks(store, thread->id, &ordinals->end, error);
    if (!chunk_by_index(store, thread, span->end, &chunk, error))
        return false;
    ordinals->end = chunk.ordinal + 1;
    return true;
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
                         struct id_list *list, struct error *error)
{
    struct stretch_list rows = {0};
    bool ok = store_list_stretches(store, function, thread->id, ordinals.first / STRETCH_CHUNKS,
                                   ordinals.end / STRETCH_CHUNKS, &rows, error);
    for (size_t i = 0; ok && i < rows.count; i++) {
        const struct stretch_row *row = &rows.data[i];
        struct ordinals wanted = ordinals;
        if (entering && !row->entries)
            continue;
        ok = !entering ||
             narrow_to_entries(store, thread, row->first_index, row->last_index, &wanted, error);
        for (uint64_t mask = row->chunk_mask; mask; mask &= mask - 1) {
            uint64_t ordinal = row->stretch * STRETCH_CHUNKS + (uint64_t)__builtin_ctzll(mask);
            if (ordinal >= wanted.first && ordinal < wanted.end)
                vec_push(list, ordinal);
        }
    }
    vec_free(&rows);
    return ok;
}

bool span_chunks(struct store *store, const struct span *span, enum chunk_filter filter,
                 const struct function_set *functions, struct id_list *list, struct error *error)
{
    struct ordinals ordinals;
    if (!span_ordinals(store, span, &ordinals, error))
        return false;
    if (filter == CHUNKS_ALL || filter == CHUNKS_WITH_EVENTS)
        return store_list_chunks(store, span->thread, ordinals.first, ordinals.end,
                                 filter == CHUNKS_WITH_EVENTS, list, error);

    bool entering = filter == CHUNKS_ENTERING;
    vec_each (id, functions) {
        /* A return thunk has no frames, so the index does not know where it ran. */
        const struct function_row *function = store_function(store, *id, error);
        if (!function ||
            !(function->role == ROLE_RETURN_THUNK && !entering
                  ? store_list_chunks(store, span->thread, ordinals.first, ordinals.end, 0, list,
                                      error)
                  : add_function(store, span->thread, ordinals, *id, entering, list, error)))
            return false;
    }
    vec_sort_by_key(list);
    size_t kept = 0;
    vec_each (ordinal, list)
        if (!kept || list->data[kept - 1] != *ordinal)
            list->data[kept++] = *ordinal;
    list->count = kept;
    return true;
}
