#include "query/analysis/costs.h"

#include "query/analysis/accounts.h"
#include "query/analysis/waits.h"
#include "query/engine/chunks.h"
#include "query/engine/gaps.h"
#include "query/engine/parallel_scan.h"

/* Where the costs of a range come from. */
struct sources {
    struct accounts accounts;
    struct cursor cursor;
    struct range replayed;
    bool *is_indexed; /* by thread; NULL if none is */
};

/* Between a summary point and the cut next to it lies a scan of its own; beyond, an ordinary one.
 */
struct edge {
    struct summary_point point;
    uint64_t cut;
};

static bool add_replayed(struct accounts *accounts, struct scan *scan, const struct span *span,
                         struct error *error)
{
    struct replay_observer observer = accounts_observer(accounts, scan, span);
    return scan_run(scan, span, &observer, error);
}

static bool scan_part(const void *context, void *part, struct scan *scan, const struct span *span,
                      struct error *error)
{
    (void)context;
    return add_replayed(part, scan, span, error);
}

static void merge_part(void *accounts, void *part)
{
    accounts_merge(accounts, part);
}

static bool add_waits(struct sources *sources, const struct span *span, uint64_t trace_end,
                      struct error *error)
{
    struct window_waits waits;
    bool ok = window_waits(&sources->cursor, span, trace_end, &waits, error);
    for (size_t i = 0; ok && i < waits.count; i++) {
        sources->accounts.waits = true;
        sources->accounts.closing_ns = waits.data[i].closing_ns;
        ok = add_replayed(&sources->accounts, &sources->cursor.scan, &waits.data[i].after, error);
    }
    return ok;
}

static bool index_answers(struct store *store, const struct span *span, bool *answers,
                          struct error *error)
{
    const struct thread_row *thread = span->thread;
    struct gap_summary gaps = {0};
    *answers = span_is_whole(span) && (span->to_tsc == UNKNOWN || span->to_tsc >= thread->last_tsc);
    if (*answers && store_costs_include_gaps(store) && thread_has_ns(store, thread) &&
        !range_gap_summary(store, &(struct range){(struct span *)span, 1, 1}, &gaps, error))
        return false;
    *answers &= !gaps.count;
    return true;
}

/* The span's first summary point that has a cut in the chunk before it, or its last that has one in
 * the chunk after it. */
static bool find_edge(struct scan *scan, const struct span *span, bool is_last, struct edge *edge,
                      struct error *error)
{
    const struct thread_row *thread = span->thread;
    for (uint64_t index = is_last ? span->end : span->first; span->first < span->end;
         index = edge->point.index) {
        struct summary_point *point = &edge->point;
        struct chunk_row chunk;
        if (!store_summary_point(scan->store, thread->id, is_last ? index - 1 : index + 1, is_last,
                                 point, error))
            return false;
        if (!point->ordinal || point->index <= span->first ||
            point->index >= MIN_OF(span->end, thread_end(thread)) ||
            (is_last ? point->index >= index : point->index <= index))
            break;
        if (!chunk_by_ordinal(scan->store, thread, point->ordinal - !is_last, &chunk, error) ||
            !scan_find_cut(scan, &chunk, &edge->cut, error))
            return false;
        if (edge->cut > span->first && edge->cut < span->end)
            return true;
    }
    *edge = (struct edge){0};
    return true;
}

static bool add_edge(struct sources *sources, struct span span, struct edge edge,
                     struct error *error)
{
    struct scan *scan = &sources->cursor.scan;
    struct summary_point point = edge.point;
    bool starts = point.index < edge.cut;
    span.first = MIN_OF(edge.cut, point.index);
    span.end = MAX_OF(edge.cut, point.index);
    sources->accounts.waits = false;
    sources->accounts.closing_ns = 0;
    sources->accounts.continues = starts;
    struct replay_observer observer = accounts_observer(&sources->accounts, scan, &span);
    return (starts ? scan_from_chunk : scan_until_chunk)(scan, &span, point.ordinal, &observer,
                                                         error);
}

static bool add_running(struct sources *sources, const struct thread_row *thread,
                        struct summary_point point, int factor, struct error *error)
{
    struct store *store = sources->cursor.scan.store;
    struct cost_list list = {0};
    bool ok = store_running_costs(store, thread->id, point, &list, error);
    vec_each (item, &list)
        accounts_add(&sources->accounts, item->function, &item->costs, thread_has_ns(store, thread),
                     factor);
    vec_free(&list);
    return ok;
}

/* The running costs at two summary points give all between them. */
static bool add_part_of_thread(struct sources *sources, const struct span *span,
                               struct error *error)
{
    struct scan *scan = &sources->cursor.scan;
    struct edge first, last = {0};
    if (!find_edge(scan, span, false, &first, error) ||
        (first.point.ordinal && !find_edge(scan, span, true, &last, error)))
        return false;
    vec_push(&sources->replayed, *span);
    if (first.point.index >= last.point.index)
        return true;
    vec_last(&sources->replayed)->end = first.cut;
    vec_push(&sources->replayed, *span);
    vec_last(&sources->replayed)->first = last.cut;
    return add_edge(sources, *span, first, error) && add_edge(sources, *span, last, error) &&
           add_running(sources, span->thread, last.point, 1, error) &&
           add_running(sources, span->thread, first.point, -1, error);
}

static void add_indexed(void *context, const struct thread_row *thread, uint32_t function,
                        const struct costs *costs)
{
    struct sources *sources = context;
    if (sources->is_indexed[thread->id])
        accounts_add(&sources->accounts, function, costs,
                     thread_has_ns(sources->cursor.scan.store, thread), 1);
}

/* Adds what is left to add, unless the caller has failed, and releases the sources. */
static bool finish(struct sources *sources, bool ok, struct cost_list *list, struct error *error)
{
    struct store *store = sources->cursor.scan.store;
    struct parallel_scan question = {&sources->accounts, sizeof(struct accounts), scan_part,
                                     merge_part};
    cursor_release(&sources->cursor);
    sources->cursor = (struct cursor){.scan.store = store};
    ok = ok && parallel_scan_run(store, &sources->replayed, &question, error) &&
         (!sources->is_indexed || store_each_cost(store, add_indexed, sources, error));
    alloc_free(sources->is_indexed);
    vec_free(&sources->replayed);
    *list = accounts_close(&sources->accounts);
    if (!ok)
        vec_free(list);
    return ok;
}

static bool sum_range(struct store *store, const struct range *range, bool may_use_index,
                      struct cost_list *list, struct error *error)
{
    struct sources sources = {.cursor.scan.store = store};
    uint64_t trace_end = store_last_tsc(store);
    bool ok = true;
    vec_each (span, range) {
        bool is_indexed = false;
        ok = ok && (!may_use_index || index_answers(store, span, &is_indexed, error)) &&
             add_waits(&sources, span, trace_end, error) &&
             (is_indexed || add_part_of_thread(&sources, span, error));
        if (is_indexed && !sources.is_indexed)
            sources.is_indexed = alloc_zeroed(store->threads.count + 1, sizeof(bool));
        if (is_indexed)
            sources.is_indexed[span->thread->id] = true;
    }
    return finish(&sources, ok, list, error);
}

bool range_costs(struct store *store, const struct range *range, struct cost_list *list,
                 struct error *error)
{
    return sum_range(store, range, true, list, error);
}

bool range_costs_with_waits(struct store *store, const struct range *range, struct cost_list *list,
                            struct error *error)
{
    return sum_range(store, range, store_costs_have_waits(store) || !store->clock.mult, list,
                     error);
}

bool replayed_costs(struct store *store, const struct range *spans, struct cost_list *list,
                    struct error *error)
{
    struct sources sources = {.cursor.scan.store = store};
    vec_each (span, spans)
        vec_push(&sources.replayed, *span);
    return finish(&sources, true, list, error);
}
