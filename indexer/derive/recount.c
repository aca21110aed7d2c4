#include "indexer/derive/recount.h"

#include "indexer/calls/row_spacing.h"
#include "indexer/derive/running_counts.h"
#include "store/counts/functions.h"
#include "store/replay.h"
#include "store/slowest.h"

struct recount {
    struct derivation *derivation;
    struct kept_code *code;
    struct summary_point passed, written; /* in the current thread */
    vec(struct call) slowest;
};

static bool see_costs(void *context, const struct thread_row *thread, struct summary_point point,
                      bool is_end, struct cost_list *costs, struct error *error)
{
    (void)error;
    struct recount *recount = context;
    struct writer *writer = recount->derivation->writer;
    if (!recount->passed.ordinal)
        recount->passed.index = recount->written.index = thread->first_index;
    uint64_t instructions = point.index - recount->passed.index;
    recount->passed = is_end ? (struct summary_point){0} : point;
    if (is_end) {
        vec_each (item, costs)
            write_costs(writer, item->function, thread->id, &item->costs);
    } else if (summary_row_is_due(point.index - recount->written.index, costs->count)) {
        write_running_costs(writer, thread->id, recount->written = point, costs);
    }
    return derivation_advance(recount->derivation, instructions);
}

static bool see_stretch(void *context, const struct thread_row *thread, uint32_t function,
                        const struct replayed_stretch *stretch, struct error *error)
{
    (void)error;
    write_stretch(((struct recount *)context)->derivation->writer, function, thread->id,
                  &stretch->row);
    return true;
}

static bool see_slowest(void *context, uint32_t function, const struct call *calls, size_t count,
                        struct error *error)
{
    (void)error;
    struct recount *recount = context;
    if (recount->code)
        keep_function(recount->code, function);
    for (size_t i = 0; i < count; i++)
        vec_push(&recount->slowest, calls[i]);
    return true;
}

static void see_reach(void *context, const struct placed_block *at)
{
    keep_block_at(((struct recount *)context)->code, at->module, at->block->offset, at->block->isa);
}

/* Keeps the reason for stopping, which the replay's own error would replace. */
struct watch {
    const struct derivation *derivation;
    struct error cause;
};

static bool goes_on(void *context, double share)
{
    (void)share;
    struct watch *watch = context;
    struct derivation copy = *watch->derivation;
    copy.error = &watch->cause;
    return derivation_advance(&copy, 0);
}

bool write_summaries(struct derivation *derivation, const struct thread_origin *origins,
                     struct kept_code *code)
{
    struct error *error = derivation->error;
    struct store *store = store_borrow(derivation->writer->database.connection, "main", error);
    if (!store)
        return false;
    /* Nothing else uses the connection while the workers run. */
    store->jobs = derivation->options->jobs;
    struct watch watch = {.derivation = derivation};
    store->progress.listener = (struct progress_listener){goes_on, &watch};
    progress_attend(&store->progress);

    struct recount recount = {.derivation = derivation, .code = code};
    struct summary_visitor visitor = {&recount, see_costs, see_stretch, see_slowest,
                                      code ? see_reach : NULL};
    bool ok = replay_summaries(store, &visitor, error);
    write_slowest_calls(derivation->writer, recount.slowest.data, recount.slowest.count);
    vec_free(&recount.slowest);
    for (size_t i = 0; ok && i < store->threads.count; i++)
        ok = derive_running_counts(derivation, store, &store->threads.data[i],
                                   origins ? &origins[i] : NULL, code);
    write_meta_number(derivation->writer, "unmatched_returns", UNKNOWN);
    if (!ok && watch.cause.code)
        *error = watch.cause;
    store_close(store);
    return ok;
}
