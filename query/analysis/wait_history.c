#include "query/analysis/wait_history.h"

#include "query/engine/chunks.h"
#include "query/engine/parallel_scan.h"

struct listener {
    struct wait_history *history;
    uint32_t thread;
};

static void add_wait(struct wait_history *history, uint32_t thread, uint64_t end_ns,
                     struct waits more)
{
    if (history->count)
        waits_add(&more, vec_last(history)->so_far);
    vec_push(history, (struct past_wait){thread, end_ns, more});
}

static void see_wait(void *context, const struct wait *wait)
{
    const struct listener *listener = context;
    add_wait(listener->history, listener->thread, wait->to_ns, wait_within(wait, 0, UNKNOWN));
}

static bool scan_piece(const void *context, void *piece, struct scan *scan, const struct span *span,
                       struct error *error)
{
    (void)context;
    struct listener listener = {piece, span->thread->id};
    return scan_run(scan, span, &(struct replay_observer){&listener, .wait = see_wait}, error);
}

static void merge_piece(void *history, void *result)
{
    struct wait_history *piece = result;
    struct waits before = {0};
    vec_each (wait, piece) {
        add_wait(history, wait->thread, wait->end_ns, waits_less(wait->so_far, before));
        before = wait->so_far;
    }
    vec_free(piece);
}

static int by_start(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return a->thread != b->thread ? ORDER_OF(a->thread->id, b->thread->id)
                                  : ORDER_OF(a->first, b->first);
}

static void join_overlaps(struct range *spans)
{
    vec_sort(spans, by_start);
    size_t kept = 0;
    vec_each (span, spans) {
        struct span *last = kept ? &spans->data[kept - 1] : NULL;
        if (last && last->thread == span->thread && span->first <= last->end)
            last->end = MAX_OF(last->end, span->end);
        else
            spans->data[kept++] = *span;
    }
    spans->count = kept;
}

/* Adds the chosen chunks' part of the span, with the instructions on both sides of any wait. */
static bool add_chunks(struct store *store, const struct span *span, enum chunk_filter filter,
                       const struct function_set *functions, struct range *spans,
                       struct error *error)
{
    struct id_list ordinals = {0};
    bool ok = !thread_has_ns(store, span->thread) ||
              span_chunks(store, span, filter, functions, &ordinals, error);
    vec_each (ordinal, &ordinals) {
        struct chunk_row chunk;
        if (!ok || !(ok = chunk_by_ordinal(store, span->thread, *ordinal, &chunk, error)))
            break;
        uint64_t first = MAX_OF(chunk.first_index, span->first),
                 end = chunk.first_index + chunk.instructions;
        vec_push(spans, span_of(span->thread, first - (first > 0),
                                (functions ? end : MIN_OF(end, span->end)) + 1));
    }
    vec_free(&ordinals);
    return ok;
}

bool wait_history_read(struct store *store, const struct range *range, struct wait_history *history,
                       struct error *error)
{
    struct range replayed = {0};
    bool ok = true;
    vec_each (span, range)
        ok = ok && add_chunks(store, span, CHUNKS_WITH_EVENTS, NULL, &replayed, error);
    join_overlaps(&replayed);
    *history = (struct wait_history){0};
    struct parallel_scan question = {history, sizeof *history, scan_piece, merge_piece};
    ok = ok && parallel_scan_run(store, &replayed, &question, error);
    vec_free(&replayed);
    return ok;
}

bool wait_history_of_calls(struct store *store, const struct range *range,
                           const struct function_set *functions, struct wait_history *history,
                           struct error *error)
{
    struct range covered = {0};
    struct call_list rows = {0};
    bool ok = calls_with_rows(store, range, functions, ANY_CALL, &rows, error);
    vec_each (call, &rows)
        if (call->complete)
            vec_push(&covered,
                     span_of(store_thread(store, call->thread), call->index, call->end_index));
    vec_each (span, range)
        ok = ok && add_chunks(store, span, CHUNKS_ENTERING, functions, &covered, error);
    join_overlaps(&covered);
    ok = ok && wait_history_read(store, &covered, history, error);
    vec_free(&rows);
    vec_free(&covered);
    return ok;
}

static struct waits waits_until(const struct wait_history *history, uint32_t thread, uint64_t ns)
{
    size_t passed = vec_count_while(
        wait, history, wait->thread != thread ? wait->thread < thread : wait->end_ns <= ns);
    return passed ? history->data[passed - 1].so_far : (struct waits){0};
}

struct waits waits_of_call(const struct wait_history *history, const struct call *call)
{
    if (!call->ns || call->moved)
        return UNKNOWN_WAITS;
    if (!call->duration_ns)
        return (struct waits){0};
    return waits_less(waits_until(history, call->thread, call->ns + call->duration_ns),
                      waits_until(history, call->thread, call->ns));
}
