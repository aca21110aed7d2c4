#include "query/analysis/resolution.h"

#include "query/analysis/distribution.h"
#include "query/engine/scan.h"

enum { ENOUGH_STEPS = 1000, MOST_INSTRUCTIONS = 1 << 24 };

struct stopwatch {
    struct scan scan;
    uint64_t tsc;
    struct distribution steps;
};

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    (void)index;
    struct stopwatch *watch = context;
    const struct store *store = watch->scan.store;
    if (watch->tsc != UNKNOWN) {
        uint64_t step = store_ns(store, tsc) - store_ns(store, watch->tsc);
        distribution_add(&watch->steps, (struct frequency){MAX_OF(step, 1), 1});
    }
    watch->tsc = tsc;
    if (watch->steps.count >= ENOUGH_STEPS)
        scan_stop(&watch->scan);
}

bool time_resolution(struct store *store, uint64_t *ns, struct error *error)
{
    if ((*ns = store_meta_number(store, "time_resolution_ns")) != UNKNOWN)
        return true;
    const struct thread_row *longest = NULL;
    vec_each (thread, &store->threads)
        if (thread_has_ns(store, thread) &&
            (!longest || thread->instructions > longest->instructions))
            longest = thread;
    if (!longest)
        return true;

    struct stopwatch watch = {.scan = {.store = store}, .tsc = UNKNOWN};
    struct span span = span_of(longest, 0, longest->first_index + MOST_INSTRUCTIONS);
    bool ok =
        scan_run(&watch.scan, &span, &(struct replay_observer){&watch, .time = see_time}, error);
    distribution_sort(&watch.steps);
    *ns = distribution_percentile(&watch.steps, 50);
    if (!watch.steps.count) /* a clock that ticks this rarely tells nothing finer than the thread */
        *ns = MAX_OF(store_ns(store, longest->last_tsc) - store_ns(store, longest->first_tsc), 1);
    distribution_release(&watch.steps);
    scan_release(&watch.scan);
    return ok;
}
