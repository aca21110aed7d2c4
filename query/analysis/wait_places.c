#include "query/analysis/wait_places.h"

#include "query/analysis/waits.h"
#include "store/counts/range.h"

struct listener {
    struct scan *scan;
    const struct window_wait *window;
    struct count_list *counts;
};

static void see_wait(void *context, const struct wait *wait)
{
    const struct listener *listener = context;
    const struct store *store = listener->scan->store;
    const struct span *span = &listener->window->after;
    if (wait->place.function)
        vec_push(listener->counts,
                 wait_count(wait->place, wait_within(wait, store_ns(store, span->from_tsc),
                                                     store_ns(store, span->to_tsc))));
}

static void see_suspend(void *context)
{
    const struct listener *listener = context;
    struct wait wait;
    if (replay_wait_until(listener->scan->replay, listener->window->closing_ns, &wait))
        see_wait(context, &wait);
}

static bool add_window_wait(void *counts, struct scan *scan, const struct window_wait *wait,
                            struct error *error)
{
    struct listener listener = {scan, wait, counts};
    return scan_run(scan, &wait->after,
                    &(struct replay_observer){&listener, .suspend = see_suspend, .wait = see_wait},
                    error);
}

static bool add_instruction(struct store *store, const struct count *count,
                            struct waiting_instructions *list, struct error *error)
{
    struct count_key key = count->key;
    struct waiting_instruction item = {
        store_block(store, (uint32_t)key.owner, key.place, (uint8_t)(key.detail >> 16), error),
        (uint8_t)(key.detail >> 8),
        {count->values[WAIT_KERNEL_NS], count->values[WAIT_SWITCHED_OUT_NS]}};
    vec_push(list, item);
    return item.block &&
           (item.instruction < item.block->count ||
            store_damaged(store, error, "running_counts has waits that its blocks lack"));
}

bool range_waiting_instructions(struct store *store, const struct range *range,
                                struct waiting_instructions *list, struct error *error)
{
    struct count_list counts = {0};
    bool ok = store_range_counts(store, range, COUNT_WAITS, &counts, error) &&
              range_each_window_wait(store, range, add_window_wait, &counts, error);
    vec_each (count, &counts)
        ok = ok && add_instruction(store, count, list, error);
    vec_free(&counts);
    if (!ok)
        vec_free(list);
    return ok;
}
