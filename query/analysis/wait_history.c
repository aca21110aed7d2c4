#include "query/analysis/wait_history.h"

#include "query/engine/chunks.h"
#include "query/engine/parallel_scan.h"

struct listener {
    struct scan *scan;
    struct wait_history *history;
    struct wait_meter meter;
    uint64_t ns; /* 0 until it is known */
};

static void add_wait(struct wait_history *history, uint32_t thread, uint64_t end_ns,
                     struct waits more)
{
    if (history->count)
        waits_add(&more, vec_last(history)->so_far);
    vec_push(history, (struct past_wait){thread, end_ns, more});
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    (void)index;
    wait_meter_run(&((struct listener *)context)->meter,
                   count == at->block->count ? at->block : NULL);
}

static void see_event(void *context, const struct event *event)
{
    wait_meter_event(&((struct listener *)context)->meter, event->kind);
}

static void see_resume(void *context)
{
    struct listener *listener = context;
    uint64_t ns = store_ns(listener->scan->store, replay_tsc(listener->scan->replay));
    listener->ns = ns == UNKNOWN ? 0 : ns;
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    (void)index;
    struct listener *listener = context;
    const struct scan *scan = listener->scan;
    uint64_t ns = store_ns(scan->store, tsc);
    struct waits *waits = &listener->meter.sum;
    *waits = (struct waits){0};
    if (listener->ns && ns > listener->ns && !replay_in_gap(scan->replay))
        wait_meter_pass(&listener->meter, ns - listener->ns);
    if (waits->kernel_ns || waits->switched_out_ns)
        add_wait(listener->history, scan->span.thread->id, ns, *waits);
    listener->ns = ns;
}

static void see_batch(void *context, const struct replay_batch *batch)
{
    (void)batch;
    wait_meter_run(&((struct listener *)context)->meter, NULL);
    see_resume(context);
}

static bool scan_piece(const void *context, void *piece, struct scan *scan, const struct span *span,
                       struct error *error)
{
    (void)context;
    struct listener listener = {scan, .history = piece};
    struct replay_observer observer = {&listener,        see_execute,
                                       see_event,        .resume = see_resume,
                                       .time = see_time, .batch = see_batch};
    return scan_run(scan, span, &observer, error);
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
    size_t low = 0, high = history->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct past_wait *wait = &history->data[middle];
        if (wait->thread != thread ? wait->thread < thread : wait->end_ns <= ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? history->data[low - 1].so_far : (struct waits){0};
}

struct waits waits_of_call(const struct wait_history *history, const struct call *call)
{
    if (!call->ns || call->moved)
        return (struct waits){UNKNOWN, UNKNOWN};
    if (!call->duration_ns)
        return (struct waits){0};
    return waits_less(waits_until(history, call->thread, call->ns + call->duration_ns),
                      waits_until(history, call->thread, call->ns));
}
