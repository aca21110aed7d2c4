#include "query/analysis/verify_summaries.h"

#include "query/analysis/verify_counts.h"
#include "query/engine/gaps.h"
#include "query/engine/lookup.h"
#include "query/engine/range.h"
#include "store/counts/functions.h"
#include "store/lists.h"
#include "store/slowest.h"

struct comparison {
    struct store *store;
    struct cost_list *costs; /* the index's, by thread */
    uint64_t entries;        /* of the index's stretches, less those that have been checked */
};

static void keep_cost(void *lists, const struct thread_row *thread, uint32_t function,
                      const struct costs *costs)
{
    if (costs->entries || costs->total_instructions || costs->total_ns)
        vec_push(&((struct cost_list *)lists)[thread->id],
                 (struct function_costs){function, *costs});
}

/* Format 1 does not have them. */
static bool waits_agree(struct waits stored, struct waits found)
{
    return stored.kernel_ns == UNKNOWN ||
           (stored.kernel_ns == found.kernel_ns && stored.switched_out_ns == found.switched_out_ns);
}

static bool agree(const struct costs *a, const struct costs *b, bool in_time)
{
    return a->entries == b->entries && a->self_instructions == b->self_instructions &&
           a->total_instructions == b->total_instructions &&
           (!in_time || (a->self_ns == b->self_ns && a->total_ns == b->total_ns &&
                         waits_agree(a->waits, b->waits)));
}

/* A function on which the two lists differ, or 0. */
static uint32_t find_difference(struct cost_list *a, struct cost_list *b, bool in_time)
{
    static const struct function_costs none = {.function = UINT32_MAX};
    cost_list_sort(a);
    cost_list_sort(b);
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        const struct function_costs *left = i < a->count ? &a->data[i] : &none;
        const struct function_costs *right = j < b->count ? &b->data[j] : &none;
        uint32_t function = MIN_OF(left->function, right->function);
        left = left->function == function && i < a->count ? &a->data[i++] : &none;
        right = right->function == function && j < b->count ? &b->data[j++] : &none;
        if (!agree(&left->costs, &right->costs, in_time))
            return function;
    }
    return 0;
}

static bool fail_on(struct store *store, const char *what, uint32_t id,
                    const struct thread_row *thread, struct error *error)
{
    struct function_name function;
    return function_name(store, id, &function, error) &&
           store_damaged(store, error, "the %s of %s%s%s are not what a replay finds", what,
                         function.name, thread ? " in thread " : "", thread ? thread->label : "");
}

static bool compare_costs(struct store *store, const struct thread_row *thread,
                          struct cost_list *indexed, struct cost_list *replayed,
                          struct error *error)
{
    struct span span = span_of(thread, 0, UNKNOWN);
    struct gap_summary gaps = {0};
    if (store_costs_include_gaps(store) &&
        !range_gap_summary(store, &(struct range){&span, 1, 1}, &gaps, error))
        return false;
    uint32_t different =
        find_difference(indexed, replayed, thread_has_ns(store, thread) && !gaps.count);
    return !different || fail_on(store, "costs", different, thread, error);
}

static bool check_costs(void *context, const struct thread_row *thread, struct summary_point point,
                        bool is_end, struct cost_list *costs, struct error *error)
{
    const struct comparison *comparison = context;
    struct store *store = comparison->store;
    struct summary_point stored;
    struct cost_list running = {0};
    bool ok = store_summary_point(store, thread->id, point.index, false, &stored, error) &&
              (stored.ordinal != point.ordinal ||
               (store_running_costs(store, thread->id, point, &running, error) &&
                compare_costs(store, thread, &running, costs, error)));
    vec_free(&running);
    return ok &&
           (!is_end || compare_costs(store, thread, &comparison->costs[thread->id], costs, error));
}

/* The mask may also have chunks in which execution only came to the function. */
static bool stretches_agree(const struct stretch_row *stored, const struct replayed_stretch *found,
                            bool in_time)
{
    const struct stretch_row *row = &found->row;
    return !(found->running_mask & ~stored->chunk_mask) && stored->entries == row->entries &&
           (!row->entries ||
            (stored->first_index == row->first_index && stored->last_index == row->last_index &&
             stored->max_instructions == row->max_instructions &&
             (!in_time || stored->max_ns == row->max_ns)));
}

static bool check_stretch(void *context, const struct thread_row *thread, uint32_t function,
                          const struct replayed_stretch *stretch, struct error *error)
{
    struct comparison *comparison = context;
    struct store *store = comparison->store;
    comparison->entries -= stretch->row.entries;
    struct stretch_list rows = {0};
    uint64_t number = stretch->row.stretch;
    bool ok = store_list_stretches(store, function, thread->id, number, number, &rows, error);
    ok = ok && ((rows.count && stretches_agree(rows.data, stretch, thread_has_ns(store, thread))) ||
                fail_on(store, "stretches", function, thread, error));
    vec_free(&rows);
    return ok;
}

static bool is_same_call(const struct call *a, const struct call *b)
{
    return a->thread == b->thread && a->index == b->index && a->end_index == b->end_index &&
           a->instructions == b->instructions && a->ns == b->ns && a->caller == b->caller &&
           a->kind == b->kind;
}

/* Which of the calls that tie for the last place are kept is free. */
static bool check_slowest(void *context, uint32_t function, const struct call *calls, size_t count,
                          struct error *error)
{
    struct store *store = ((struct comparison *)context)->store;
    struct call kept[SLOWEST_CALLS_KEPT];
    int stored = store_slowest_calls(store, function, kept, error);
    if (stored <= 0)
        return !stored;
    bool same = (size_t)stored == count;
    for (size_t i = 0; same && i < count; i++) {
        bool found = count == SLOWEST_CALLS_KEPT && !call_is_slower(&kept[i], &calls[count - 1]);
        for (size_t j = 0; j < count; j++)
            found |= is_same_call(&kept[i], &calls[j]);
        same =
            found && !call_is_slower(&kept[i], &calls[i]) && !call_is_slower(&calls[i], &kept[i]);
    }
    return same || fail_on(store, "slowest calls", function, NULL, error);
}

bool verify_costs(struct store *store, struct error *error)
{
    struct comparison comparison = {
        store, alloc_zeroed(store->threads.count + 1, sizeof *comparison.costs), 0};
    struct summary_visitor visitor = {&comparison, check_costs, check_stretch, check_slowest, NULL};
    bool ok = store_each_cost(store, keep_cost, comparison.costs, error) &&
              store_sum_stretch_entries(store, &comparison.entries, error) &&
              replay_summaries(store, &visitor, error) &&
              (!comparison.entries ||
               store_damaged(store, error, "function_stretches has calls that no replay finds")) &&
              verify_counts(store, error);
    vec_each (thread, &store->threads)
        vec_free(&comparison.costs[thread->id]);
    alloc_free(comparison.costs);
    return ok;
}
