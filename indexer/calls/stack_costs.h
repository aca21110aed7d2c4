/* How the stitcher's stacks charge their functions. Private to the stacks. */
#ifndef INDEXER_CALLS_STACK_COSTS_H
#define INDEXER_CALLS_STACK_COSTS_H

#include "indexer/calls/stacks.h"

static inline struct stack_clock clock_sum(struct stack_clock a, struct stack_clock b)
{
    return (struct stack_clock){a.instructions + b.instructions, a.ns + b.ns};
}

static inline struct stack_clock clock_less(struct stack_clock a, struct stack_clock b)
{
    return (struct stack_clock){a.instructions - b.instructions, a.ns - b.ns};
}

/* Adds to the function's totals what has passed since it came, or was last settled. */
void presence_settle(const struct stack *stack, struct presence *presence);

/* Takes all that this stack has added out of the function's totals again. */
void presence_take_back(struct presence *presence);

/* What a frame has cost until now, as a call from the frame under it. */
struct count frame_site_count(const struct stacks *stacks, const struct stack *stack,
                              const struct open_frame *open, uint32_t caller);

/* What a worker has counted above the current stack. `first_index` is the section's. */
void stacks_take_costs(struct stacks *stacks, const struct call_log *log,
                       const struct handover *handover, uint64_t first_index);

#endif
