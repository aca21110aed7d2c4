#include "query/verify_summaries.h"

#include "query/costs.h"
#include "query/gaps.h"
#include "query/lookup.h"
#include "store/summaries.h"

static void keep_cost(void *lists, const struct thread_row *thread, uint32_t function,
                      const struct costs *costs)
{
    if (costs->entries || costs->total_instructions || costs->total_ns)
        vec_push(&((struct cost_list *)lists)[thread->id],
                 (struct function_costs){function, *costs});
}

static int by_function(const void *left, const void *right)
{
    const struct function_costs *a = left, *b = right;
    return ORDER_OF(a->function, b->function);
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
    vec_sort(a, by_function);
    vec_sort(b, by_function);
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
    struct cost_list replayed;
    if (!range_gap_summary(store, &(struct range){&span, 1, 1}, &gaps, error) ||
        !thread_costs_by_replay(store, thread, &replayed, error))
        return false;
    bool in_time = thread_has_ns(store, thread) && !(gaps.count && store_costs_include_gaps(store));
    uint32_t different = find_difference(indexed, &replayed, in_time);
    vec_free(&replayed);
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
    free(lists);
    return ok;
}
