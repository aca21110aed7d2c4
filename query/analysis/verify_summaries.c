#include "query/analysis/verify_summaries.h"

#include "query/analysis/costs.h"
#include "query/engine/gaps.h"
#include "query/engine/lookup.h"
#include "store/summaries.h"

static void keep_cost(void *lists, const struct thread_row *thread, uint32_t function,
                      const struct costs *costs)
{
    if (costs->entries || costs->total_instructions || costs->total_ns)
        vec_push(&((struct cost_list *)lists)[thread->id],
                 (struct function_costs){function, *costs});
}

static bool agree(const struct costs *a, const struct costs *b, bool in_time)
{
    return a->entries == b->entries && a->self_instructions == b->self_instructions &&
           a->total_instructions == b->total_instructions &&
           (!in_time || (a->self_ns == b->self_ns && a->total_ns == b->total_ns));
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

static bool verify_thread(struct store *store, const struct thread_row *thread,
                          struct cost_list *indexed, struct error *error)
{
    struct span span = span_of(thread, 0, UNKNOWN);
    struct gap_summary gaps;
    if (!range_gap_summary(store, &(struct range){&span, 1, 1}, &gaps, error))
        return false;
    bool in_time = thread_has_ns(store, thread) && !(gaps.count && store_costs_include_gaps(store));
    span.end++; /* the index counts a call that the trace ends in before it runs */
    struct cost_list done = {0};
    struct summary_point point;
    uint32_t different = 0;
    bool ok;
    do {
        struct cost_list replayed = {0}, running = {0};
        ok = replay_to_summary_point(store, &span, &done, &point, &replayed, error) &&
             (!point.ordinal || store_running_costs(store, thread->id, point, &running, error));
        if (ok)
            different = find_difference(point.ordinal ? &running : indexed, &replayed, in_time);
        vec_free(&replayed);
        vec_free(&running);
    } while (ok && !different && point.ordinal);
    vec_free(&done);
    if (!ok)
        return false;
    struct function_name function;
    return !different ||
           (function_name(store, different, &function, error) &&
            store_damaged(store, error, "the costs of %s in thread %s are not what a replay finds",
                          function.name, thread->label));
}

bool verify_costs(struct store *store, struct error *error)
{
    struct cost_list *lists = alloc_zeroed(store->threads.count + 1, sizeof *lists);
    bool ok = store_each_cost(store, keep_cost, lists, error);
    vec_each (thread, &store->threads) {
        ok = ok && verify_thread(store, thread, &lists[thread->id], error);
        vec_free(&lists[thread->id]);
    }
    alloc_free(lists);
    return ok;
}
