#include "query/analysis/marked_spans.h"

#include "query/engine/cursor.h"
#include "query/engine/hits.h"

enum { START = 1, STOP = 2, MOST_OPEN_STARTS = 1 << 24 };

struct open_start {
    uint64_t index, ns;
};

struct thread_spans {
    vec(struct open_start) open;
    struct gap_list gaps;
    size_t gaps_passed;
    uint64_t last_gap; /* its index */
};

struct pairing {
    struct markers *markers;
    struct store *store;
    struct thread_spans *threads; /* by ID */
    size_t open_starts;
    void (*visit)(void *context, const struct call *span);
    void *context;
};

static uint64_t time_of(const struct store *store, const struct hit *hit)
{
    uint64_t ns = store_ns(store, hit->execution.tsc);
    return ns == UNKNOWN ? 0 : ns;
}

static void stop(struct pairing *pairing, const struct hit *hit)
{
    struct thread_spans *thread = &pairing->threads[hit->thread->id];
    for (; thread->gaps_passed < thread->gaps.rows.count; thread->gaps_passed++) {
        const struct event *gap = &thread->gaps.rows.data[thread->gaps_passed].event;
        if (gap->index > hit->index)
            break;
        thread->last_gap = event_loses_path(gap->kind) ? gap->index : thread->last_gap;
    }
    vec_each (start, &thread->open) {
        bool complete = thread->last_gap <= start->index;
        pairing->visit(pairing->context,
                       &(struct call){start->index, hit->index, hit->index - start->index,
                                      start->ns,
                                      start->ns ? time_of(pairing->store, hit) - start->ns : 0,
                                      hit->thread->id, .entered = true, .complete = complete,
                                      .shortfall = complete ? SHORTFALL_UNKNOWN : SHORTFALL_GAP});
    }
    pairing->markers->unpaired_stops += !thread->open.count;
    pairing->open_starts -= thread->open.count;
    thread->open.count = 0;
}

/* Returns -1 on failure. */
static int is_under(struct cursor *cursor, const struct hit *hit, const struct function_set *under,
                    struct error *error)
{
    if (!under)
        return 1;
    if (!cursor_seek(cursor, hit->thread, hit->index, false, error))
        return -1;
    struct call_stack stack = cursor_stack(cursor);
    while (stack.depth && !function_set_has(under, stack.frames[stack.depth - 1].function))
        stack.depth--;
    return stack.depth > 0;
}

static bool pair(struct pairing *pairing, struct hits *hits, const struct function_set *under,
                 struct error *error)
{
    struct cursor cursor = {.scan.store = pairing->store, .with_stacks = true};
    const struct hit *hit;
    bool ok;
    while ((ok = hits_next(hits, &hit, error)) && hit) {
        if (hits->targets & STOP)
            stop(pairing, hit);
        int starts = hits->targets & START ? is_under(&cursor, hit, under, error) : 0;
        if (starts > 0)
            vec_push(&pairing->threads[hit->thread->id].open,
                     (struct open_start){hit->index, time_of(pairing->store, hit)});
        if (!(ok = starts >= 0 &&
                   ((pairing->open_starts += (size_t)starts) <= MOST_OPEN_STARTS ||
                    fail(error, "over %s starts wait for a stop; choose a rarer start",
                         count_text(MOST_OPEN_STARTS).text))))
            break;
    }
    cursor_release(&cursor);
    return ok;
}

bool marked_spans_each(struct markers *markers, const struct range *range,
                       const struct function_set *under,
                       void (*visit)(void *context, const struct call *span), void *context,
                       struct error *error)
{
    struct store *store = markers->inquiry->store;
    struct pairing pairing = {
        markers, store, alloc_zeroed(store->threads.count + 1, sizeof *pairing.threads),
        0,       visit, context};
    struct hits hits = {store_base(store), range, .line_starts = true};
    markers->unpaired_stops = 0;
    bool ok = hits_add(&hits, markers->inquiry, markers->start, error) &&
              hits_add(&hits, markers->inquiry, markers->stop, error);
    vec_each (span, range)
        ok = ok && span_gaps(store, span, &pairing.threads[span->thread->id].gaps, error);
    ok = ok && pair(&pairing, &hits, under, error);
    markers->unpaired_starts = pairing.open_starts;
    hits_close(&hits);
    for (size_t id = 1; id <= store->threads.count; id++) {
        vec_free(&pairing.threads[id].open);
        gap_list_free(&pairing.threads[id].gaps);
    }
    alloc_free(pairing.threads);
    return ok;
}
