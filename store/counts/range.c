#include "store/counts/range.h"

#include "store/counts/running.h"

/* Counts are sums of rows and of replays, some of which are taken away. */
struct count_plan {
    struct store *store;
    unsigned kinds;
    struct counts *counts;
    struct count_intervals added, removed;
};

/* A span that starts or ends with its thread also has what happens beyond its instructions. */
static bool find_interval(struct store *store, const struct span *span,
                          struct count_interval *interval, struct error *error)
{
    const struct thread_row *thread = span->thread;
    *interval =
        (struct count_interval){thread, {span->first, UNKNOWN}, {span->end, UNKNOWN}, span->to_tsc};
    if (span->first == thread->first_index &&
        (span->from_tsc == UNKNOWN || span->from_tsc <= thread->first_tsc))
        interval->from.ordinal = 0;
    return span->end < thread_end(thread) ||
           (span->to_tsc != UNKNOWN && span->to_tsc < thread->last_tsc) ||
           store_count_chunks(store, thread->id, &interval->to.ordinal, error);
}

static uint64_t distance(struct summary_point a, struct summary_point b)
{
    return MAX_OF(a.index, b.index) - MIN_OF(a.index, b.index);
}

/* The thread's start needs no row. */
static struct summary_point nearest_row(const struct thread_row *thread,
                                        const struct count_points *rows, struct summary_point place)
{
    struct summary_point nearest = {thread->first_index, 0};
    vec_each (row, rows)
        if (nearest.ordinal != place.ordinal && distance(*row, place) <= distance(nearest, place))
            nearest = *row;
    return nearest;
}

/* Adds the thread's counts up to `place`, which is the start of a chunk, `factor` times. */
static bool plan_until(struct count_plan *plan, const struct thread_row *thread,
                       struct summary_point place, struct summary_point row, int factor,
                       struct error *error)
{
    bool row_is_later = row.ordinal > place.ordinal;
    struct count_intervals *replays = row_is_later == (factor < 0) ? &plan->added : &plan->removed;
    if (row.ordinal != place.ordinal)
        vec_push(replays, (struct count_interval){thread, row_is_later ? place : row,
                                                  row_is_later ? row : place, UNKNOWN});
    struct count_list items = {0};
    bool ok = true;
    for (enum count_kind kind = 0; ok && row.ordinal && kind < COUNT_KINDS;
         kind++, items.count = 0) {
        ok = !(plan->kinds >> kind & 1) ||
             store_running_counts(plan->store, thread->id, kind, row, &items, error);
        count_table_add(&plan->counts->of[kind], items.data, items.count, factor);
    }
    vec_free(&items);
    return ok;
}

/* The starts of the first and the last chunk inside the interval. */
static bool find_whole_chunks(struct store *store, const struct count_interval *interval,
                              struct count_interval *inner, struct error *error)
{
    struct chunk_row first = {0}, last = {0};
    uint32_t thread = interval->thread->id;
    *inner = *interval;
    if (interval->from.ordinal == UNKNOWN) {
        if (store_chunk_at(store, thread,
                           past_first_block(interval->from.index, interval->to.index), &first,
                           error) < 0)
            return false;
        inner->from =
            (struct summary_point){first.first_index + first.instructions, first.ordinal + 1};
    }
    if (interval->to.ordinal == UNKNOWN) {
        if (store_chunk_at(store, thread, interval->to.index - 1, &last, error) < 0)
            return false;
        inner->to = (struct summary_point){last.first_index, last.ordinal};
    }
    return true;
}

/* Uses the rows nearest to the interval's ends, if that leaves less to replay. */
static bool plan_interval(struct count_plan *plan, struct count_interval interval,
                          struct error *error)
{
    const struct thread_row *thread = interval.thread;
    struct count_points rows = {0};
    struct count_interval inner = interval;
    /* Where there is a row of call sites, there is one of each kind. */
    enum count_kind rarest = plan->kinds >> COUNT_SITES & 1 ? COUNT_SITES : COUNT_BLOCKS;
    bool ok = store_count_points(plan->store, thread, rarest, &rows, error) &&
              (!rows.count || find_whole_chunks(plan->store, &interval, &inner, error));
    struct summary_point first = nearest_row(thread, &rows, inner.from);
    struct summary_point last = nearest_row(thread, &rows, inner.to);
    vec_free(&rows);
    if (!ok || inner.from.index >= inner.to.index ||
        distance(first, inner.from) + distance(last, inner.to) >= distance(inner.from, inner.to)) {
        vec_push(&plan->added, interval);
        return ok;
    }
    if (interval.from.ordinal == UNKNOWN)
        vec_push(&plan->added, (struct count_interval){thread, interval.from, inner.from, UNKNOWN});
    if (interval.to.ordinal == UNKNOWN)
        vec_push(&plan->added,
                 (struct count_interval){thread, inner.to, interval.to, interval.last_tsc});
    return plan_until(plan, thread, inner.to, last, 1, error) &&
           plan_until(plan, thread, inner.from, first, -1, error);
}

/* Replays what is planned, unless the planning has failed, and releases the plan. */
static bool carry_out(struct count_plan *plan, bool ok, struct error *error)
{
    ok = ok && replay_counts(plan->store, &plan->added, plan->kinds, 1, plan->counts, error) &&
         replay_counts(plan->store, &plan->removed, plan->kinds, -1, plan->counts, error);
    vec_free(&plan->added);
    vec_free(&plan->removed);
    return ok;
}

bool store_interval_counts(struct store *store, struct count_interval interval,
                           struct counts *counts, struct error *error)
{
    struct count_plan plan = {store, ALL_COUNT_KINDS, .counts = counts};
    return carry_out(&plan, plan_interval(&plan, interval, error), error);
}

bool store_range_counts(struct store *store, const struct range *range, enum count_kind kind,
                        struct count_list *list, struct error *error)
{
    struct counts counts = {0};
    struct count_plan plan = {store, 1U << kind, .counts = &counts};
    bool ok = true;
    vec_each (span, range) {
        struct count_interval interval;
        ok = ok && (span->first == span->end || (find_interval(store, span, &interval, error) &&
                                                 plan_interval(&plan, interval, error)));
    }
    ok = carry_out(&plan, ok, error);
    if (ok)
        *list = count_table_sorted(&counts.of[kind]);
    counts_release(&counts);
    return ok;
}
