#include "query/analysis/verify_counts.h"

#include <inttypes.h>

#include "store/counts/replayed.h"
#include "store/counts/running.h"

static bool check_row(struct store *store, const struct thread_row *thread, enum count_kind kind,
                      struct summary_point point, const struct count_table *table,
                      struct error *error)
{
    static const char *const names[] = {"blocks", "indirect jumps", "call sites", "waits"};
    struct count_list stored = {0}, replayed = count_table_sorted(table);
    bool ok = store_running_counts(store, thread->id, kind, point, &stored, error);
    if (ok && (stored.count != replayed.count ||
               memcmp(stored.data, replayed.data, stored.count * sizeof *stored.data) != 0))
        ok = store_damaged(store, error,
                           "the counts of %s up to %s:%" PRIu64 " are not what a replay finds",
                           names[kind], thread->label, point.index);
    vec_free(&stored);
    vec_free(&replayed);
    return ok;
}

/* Each row is compared as the replay passes its place, which several kinds can share. */
static bool verify_thread(struct store *store, const struct thread_row *thread, struct error *error)
{
    struct count_points points[COUNT_KINDS] = {0};
    size_t checked[COUNT_KINDS] = {0};
    struct counts counts = {0};
    struct count_interval interval = {thread, .to = {thread->first_index, 0}, .last_tsc = UNKNOWN};
    bool ok = true;
    for (enum count_kind kind = 0; ok && kind < COUNT_KINDS; kind++)
        ok = store_count_points(store, thread, kind, &points[kind], error);
    while (ok) {
        interval.from = interval.to;
        interval.to.ordinal = UNKNOWN;
        for (size_t kind = 0; kind < COUNT_KINDS; kind++)
            if (checked[kind] < points[kind].count &&
                points[kind].data[checked[kind]].ordinal < interval.to.ordinal)
                interval.to = points[kind].data[checked[kind]];
        if (interval.to.ordinal == UNKNOWN)
            break;
        ok = replay_counts(store, &(struct count_intervals){&interval, 1, 1}, ALL_COUNT_KINDS, 1,
                           &counts, error);
        for (enum count_kind kind = 0; ok && kind < COUNT_KINDS; kind++)
            if (checked[kind] < points[kind].count &&
                points[kind].data[checked[kind]].ordinal == interval.to.ordinal)
                ok = check_row(store, thread, kind, points[kind].data[checked[kind]++],
                               &counts.of[kind], error);
    }
    for (size_t kind = 0; kind < COUNT_KINDS; kind++)
        vec_free(&points[kind]);
    counts_release(&counts);
    return ok;
}

bool verify_counts(struct store *store, struct error *error)
{
    vec_each (thread, &store->threads)
        if (!verify_thread(store, thread, error))
            return false;
    return true;
}
