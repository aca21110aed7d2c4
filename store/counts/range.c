#include "store/counts/range.h"

#include "store/counts/replayed.h"
#include "store/counts/running.h"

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

static bool add_row(struct store *store, uint32_t thread, enum count_kind kind,
                    struct summary_point point, int factor, struct count_table *table,
                    struct error *error)
{
    struct count_list row = {0};
    bool ok = !point.ordinal || store_running_counts(store, thread, kind, point, &row, error);
    count_table_add(table, row.data, row.count, factor);
    vec_free(&row);
    return ok;
}

/* Adds what lies between the first and the last row inside the interval, and lists the rest. */
static bool add_indexed(struct store *store, struct count_interval interval, enum count_kind kind,
                        struct count_table *table, struct count_intervals *rest,
                        struct error *error)
{
    struct count_points points = {0};
    struct summary_point first = interval.from, last = first;
    bool ok = store_count_points(store, interval.thread, kind, &points, error);
    vec_each (point, &points) {
        if (point->index <= interval.from.index ||
            (point->index >= interval.to.index && interval.to.ordinal == UNKNOWN))
            continue;
        first = first.ordinal == UNKNOWN ? *point : first;
        last = *point;
    }
    vec_free(&points);
    if (first.ordinal == last.ordinal) {
        vec_push(rest, interval);
        return ok;
    }
    if (first.ordinal)
        vec_push(rest, (struct count_interval){interval.thread, interval.from, first, UNKNOWN});
    interval.from = last;
    if (last.ordinal != interval.to.ordinal)
        vec_push(rest, interval);
    return ok && add_row(store, interval.thread->id, kind, last, 1, table, error) &&
           add_row(store, interval.thread->id, kind, first, -1, table, error);
}

bool store_range_counts(struct store *store, const struct range *range, enum count_kind kind,
                        struct count_list *list, struct error *error)
{
    struct counts counts = {0};
    struct count_intervals rest = {0};
    bool ok = true;
    vec_each (span, range) {
        struct count_interval interval;
        ok = ok && (span->first == span->end ||
                    (find_interval(store, span, &interval, error) &&
                     add_indexed(store, interval, kind, &counts.of[kind], &rest, error)));
    }
    ok = ok && replay_counts(store, &rest, 1U << kind, &counts, error);
    if (ok)
        *list = count_table_sorted(&counts.of[kind]);
    counts_release(&counts);
    vec_free(&rest);
    return ok;
}
