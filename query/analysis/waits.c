#include "query/analysis/waits.h"

#include "query/engine/thread_state.h"

static void add_wait(struct window_waits *waits, const struct span *window, uint64_t index,
                     uint64_t from_tsc, uint64_t closing_ns)
{
    waits->data[waits->count++] = (struct window_wait){
        {window->thread, index - 1, index, from_tsc, window->to_tsc}, closing_ns};
}

bool window_waits(struct cursor *cursor, const struct span *span, uint64_t trace_end,
                  struct window_waits *waits, struct error *error)
{
    const struct thread_row *thread = span->thread;
    struct store *store = cursor->scan.store;
    waits->count = 0;
    if (!thread_has_ns(store, thread) || !span_is_window(span))
        return true;
    if (span->from_tsc != UNKNOWN && span->first > thread->first_index)
        add_wait(waits, span, span->first, span->from_tsc, 0);

    uint64_t first = span->from_tsc == UNKNOWN ? 0 : span->from_tsc;
    first = MAX_OF(first, thread->last_tsc);
    uint64_t last = MIN_OF(MIN_OF(span->to_tsc, trace_end), thread->life.exit_tsc);
    if (!thread->life.recorded || span->end < thread_end(thread) || first >= last)
        return true;
    struct thread_state state;
    struct instant moment = {.kind = INSTANT_TIME, .first_tsc = first + 1, .last_tsc = first};
    if (!thread_state_at(cursor, thread, &moment, &state, error))
        return false;
    if (state.activity == THREAD_IN_KERNEL || state.activity == THREAD_SWITCHED_OUT)
        add_wait(waits, span, span->end, first, store_ns(store, last));
    return true;
}

bool range_each_window_wait(struct store *store, const struct range *range,
                            window_wait_visitor *visit, void *context, struct error *error)
{
    struct cursor cursor = {.scan.store = store};
    uint64_t trace_end = store_last_tsc(store);
    bool ok = true;
    vec_each (span, range) {
        struct window_waits waits = {0};
        ok = ok && window_waits(&cursor, span, trace_end, &waits, error);
        for (size_t i = 0; ok && i < waits.count; i++)
            ok = visit(context, &cursor.scan, &waits.data[i], error);
    }
    cursor_release(&cursor);
    return ok;
}
