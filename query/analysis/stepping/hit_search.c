#include "query/analysis/stepping/hit_search.h"

#include "query/analysis/stepping/hit_counts.h"
#include "query/analysis/stepping/hit_replay.h"

/* Reading rows of counts costs about as much as replaying so many chunks. */
enum { CHUNKS_WORTH_SKIPPING = 2, ROUND_GROWTH = 8 };

static struct hit_counts *counts_of(const struct hit_search *search, struct error *error)
{
    struct breakpoint *breakpoint = search->breakpoint;
    const struct thread_row *thread = search->span.thread;
    struct hit_counts *counts = map_get(&breakpoint->threads, thread->id);
    if (!counts &&
        (counts = hit_counts_create(breakpoint->store, &breakpoint->target, thread, error)))
        map_put(&breakpoint->threads, thread->id, counts);
    return counts;
}

static void end_at(struct hit_search *search, uint64_t index)
{
    search->is_found = span_has(&search->span, index);
    search->span = span_of(search->span.thread, index, index + search->is_found);
}

static void narrow(struct span *span, uint64_t first, uint64_t end)
{
    *span = span_of(span->thread, MAX_OF(span->first, first), MIN_OF(span->end, end));
}

/* Narrows the span to where every hit counts. */
static bool apply_condition(struct hit_search *search, struct error *error)
{
    struct hit_condition condition = search->breakpoint->condition;
    struct span *span = &search->span;
    if (condition.first == 1 && condition.last == UNKNOWN && condition.every == 1)
        return true;
    struct hit_counts *counts = counts_of(search, error);
    uint64_t passed, first = 0, last = UNKNOWN;
    if (!counts)
        return false;
    if (condition.every > 1) {
        if (!hits_before(counts, search->backward ? span->end : span->first, &passed, error))
            return false;
        condition.first = condition.last =
            (passed / condition.every + !search->backward) * condition.every;
    }
    if (condition.last && (condition.first > 1 || condition.last == 1) &&
        !index_of_hit(counts, condition.first, &first, error))
        return false;
    if (!condition.last || condition.first == condition.last) {
        end_at(search, condition.last ? first : UNKNOWN);
        return true;
    }
    if (condition.last != UNKNOWN && !index_of_hit(counts, condition.last, &last, error))
        return false;
    narrow(span, first, last + (last != UNKNOWN));
    return true;
}

static struct hit_replay replay_of(const struct breakpoint *breakpoint, struct span span,
                                   bool backward)
{
    return (struct hit_replay){breakpoint->store, &breakpoint->target, span, backward, .wanted = 1};
}

/* Moves the span's near end up to the first of these chunks that has a part in it, or else past
 * `part`. */
static bool move_to_chunks(struct hit_search *search, const struct span *part,
                           const struct id_list *chunks, size_t taken, struct error *error)
{
    struct store *store = search->breakpoint->store;
    const struct target *target = &search->breakpoint->target;
    for (struct chunk_row chunk; taken < chunks->count; taken++) {
        if (!chunk_by_ordinal(store, part->thread, chunks->data[taken], &chunk, error))
            return false;
        if (!chunk_may_hit(target, &chunk, part))
            continue;
        if (!search->backward) {
            narrow(&search->span, chunk.first_index, UNKNOWN);
            search->near_tsc = chunk.first_tsc;
            return true;
        }
        narrow(&search->span, 0, chunk_hits_end(target, &chunk));
        bool ok = chunk_by_index(store, part->thread, search->span.end - 1, &chunk, error);
        search->near_tsc = chunk.last_tsc;
        return ok;
    }
    narrow(&search->span, search->backward ? 0 : part->end,
           search->backward ? part->first : UNKNOWN);
    return true;
}

bool hit_search_advance(struct hit_search *search, struct error *error)
{
    size_t budget = search->round_chunks;
    search->round_chunks = budget ? MIN_OF(budget * ROUND_GROWTH, UINT32_MAX) : 1;
    if (!budget && !apply_condition(search, error))
        return false;
    if (search->is_found || search->span.first == search->span.end)
        return true;

    struct hit_replay replay = replay_of(search->breakpoint, search->span, search->backward);
    struct hit_counts *counts;
    if (budget > CHUNKS_WORTH_SKIPPING &&
        (!(counts = counts_of(search, error)) ||
         !skip_to_hits(counts, &search->span, search->backward, &replay.span, error)))
        return false;
    struct id_list chunks = {0};
    bool ok = hit_replay_chunks(&replay, &chunks, error) &&
              hit_replay_run(&replay, chunks.data, MIN_OF(budget, chunks.count), error);
    if (ok && replay.index != UNKNOWN)
        end_at(search, replay.index);
    else
        ok = ok && move_to_chunks(search, &replay.span, &chunks, budget, error);
    vec_free(&chunks);
    return ok;
}

bool breakpoint_may_hit(const struct breakpoint *breakpoint, const struct thread_row *thread,
                        bool *may, struct error *error)
{
    struct hit_replay replay = replay_of(breakpoint, span_of(thread, 0, UNKNOWN), false);
    struct id_list chunks = {0};
    bool ok = hit_replay_chunks(&replay, &chunks, error);
    *may = chunks.count;
    vec_free(&chunks);
    return ok;
}
