#include "query/analysis/wait_history.h"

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

bool wait_history_read(struct store *store, const struct range *range, const struct call *only,
                       struct wait_history *history, struct error *error)
{
    uint64_t first = only ? only->index - (only->index > 0) : 0;
    uint64_t end = only ? only->end_index + 1 : UNKNOWN;
    struct range replayed = {0};
    vec_each (span, range)
        if (thread_has_ns(store, span->thread))
            vec_push(&replayed, span_of(span->thread, first, end));
    *history = (struct wait_history){0};
    struct parallel_scan question = {history, sizeof *history, scan_piece, merge_piece};
    bool ok = parallel_scan_run(store, &replayed, &question, error);
    vec_free(&replayed);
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
