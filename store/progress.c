#include "store/progress.h"

#include "store/base/alloc.h"

/* A question may pass over its range more than once. */
#define MOST_SHOWN 0.99

void progress_expect(struct progress_meter *meter, uint64_t instructions)
{
    meter->instructions = 0;
    meter->all_instructions = instructions;
}

void progress_attend(struct progress_meter *meter)
{
    meter->asker = pthread_self();
    meter->cancelled = false;
}

bool progress_advance(struct progress_meter *meter, uint64_t instructions, struct error *error)
{
    uint64_t done = atomic_fetch_add(&meter->instructions, instructions);
    if (!meter->cancelled && pthread_equal(meter->asker, pthread_self()) && meter->listener.tell) {
        double share = meter->all_tasks ? (double)meter->tasks / (double)meter->all_tasks
                                        : (double)done / (double)MAX_OF(meter->all_instructions, 1);
        if (!meter->listener.tell(meter->listener.context, MIN_OF(share, MOST_SHOWN)))
            meter->cancelled = true;
    }
    if (!meter->cancelled)
        return true;
    error_set(error, ERROR_CANCELLED, "the question was cancelled");
    return false;
}
