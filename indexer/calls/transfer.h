/* What the rules for one stack (decide.c) and for several (resume.c) share. */
#ifndef INDEXER_CALLS_TRANSFER_H
#define INDEXER_CALLS_TRANSFER_H

#include "indexer/calls/stacks.h"

/* An arrival that is being decided. */
struct transfer {
    struct stacks *stacks;
    const struct arrival *to;
    uint32_t function; /* the ID of to->function */
    struct departure from;
    const struct step *later, *end;
};

static inline struct stack *current_stack(const struct transfer *transfer)
{
    return transfer->stacks->current;
}

static inline struct open_frame *top_frame(const struct transfer *transfer)
{
    return vec_last(&current_stack(transfer)->frames);
}

/* The depth of the frame that the innermost tail frames lie over. */
static inline size_t call_depth(const struct stack *stack)
{
    size_t tails = vec_last(&stack->frames)->frame.shape.tails;
    return stack->frames.count - MIN_OF(tails, stack->frames.count - 1);
}

static inline enum function_role frame_role(const struct stacks *stacks,
                                            const struct open_frame *open)
{
    return summary_function(stacks->summary, open->frame.function)->role;
}

/* How many frames remain if a frame returns to the arrival; 0 if none does. */
size_t depth_after_return(const struct transfer *transfer, const struct stack *stack);

/* Goes on with a stack of which nothing is known. */
void start_stack(const struct transfer *transfer, enum suspension why, bool entered);

/* Pops to a frame of the arrival's function. False if the stack has none. */
bool unwind(const struct transfer *transfer);

void resume_after_gap(const struct transfer *transfer);

/* After a function that switches stacks. False if no other stack fits. */
bool resume_switched_stack(const struct transfer *transfer);

/* For a root that returns: continues a suspended stack that it turns out to be the top of. */
bool rejoin_stack(const struct transfer *transfer, uint64_t return_address);

#endif
