#include "store/progress.h"

#include "store/base/alloc.h"

/* A question may pass over its range more than once. */
#define MOST_SHOWN 0.99

void progress_expect_stage(struct progress_meter *meter, uint64_t instructions, unsigned stage,
                           unsigned stages)
{
    meter->instructions = 0;
    meter->all_instructions = instructions;
    meter->stage = stage;
    meter->stages = stages;
}

void progress_expect(struct progress_meter *meter, uint64_t instructions)
{
    progress_expect_stage(meter, instructions, 0, 1);
}

void progress_attend(struct progress_meter *meter)
{
    meter->asker = pthread_self();
    meter->cancelled = false;
}

static bool tell_first(void *context, double share)
{
    struct progress_meter *first = context;
    if (!first->cancelled && first->listener.tell &&
        !first->listener.tell(first->listener.context, share))
        first->cancelled = true;
    return !first->cancelled;
}

void progress_follow(struct progress_meter *second, struct progress_meter *first)
{
    second->listener = (struct progress_listener){tell_first, first};
    second->asker = first->asker;
}

bool progress_advance(struct progress_meter *meter, uint64_t instructions, struct error *error)
{
    uint64_t done = atomic_fetch_add(&meter->instructions, instructions);
    if (!meter->cancelled && pthread_equal(meter->asker, pthread_self()) && meter->listener.tell) {
        double share = meter->all_tasks ? (double)meter->tasks / (double)meter->all_tasks
                                        : (double)done / (double)MAX_OF(meter->all_instructions, 1);
        share = (meter->stage + MIN_OF(share, 1)) / MAX_OF(meter->stages, 1);
        if (!meter->listener.tell(meter->listener.context, MIN_OF(share, MOST_SHOWN)))
            meter->cancelled = true;
    }
    if (!meter->cancelled)
        return true;
    error_set(error, ERROR_CANCELLED, "the question was cancelled");
    return false;
}
