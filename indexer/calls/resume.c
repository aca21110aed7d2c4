/* Finds the suspended stack that execution has come back to after a gap or a pause. */
#include "indexer/calls/transfer.h"

struct candidate {
    struct stack *stack;
    size_t depth; /* frames that remain */
};

void start_stack(const struct transfer *transfer, enum suspension why, bool entered)
{
    struct stack *stack = current_stack(transfer);
    if (why == SUSPENDED_BY_GAP && stack && !transfer->stacks->thread.lost)
        stack->state.resume_ips[0] = UNKNOWN;
    stacks_switch(
        transfer->stacks, why, NULL,
        &(struct frame){.return_address = UNKNOWN,
                        .function = transfer->function,
                        .shape = {FRAME_ROOT, 0, role_forwards(transfer->to->function->role)},
                        .entered = entered});
}

/* How many frames of a stack that was left at a gap remain, if the arrival continues it. */
static size_t depth_after_gap(const struct transfer *transfer, const struct stack *stack)
{
    if (stack->state.resume_ips[0] == transfer->to->ip &&
        vec_last(&stack->frames)->frame.function == transfer->function)
        return stack->frames.count;
    return depth_after_return(transfer, stack);
}

static struct candidate find_before_gap(const struct transfer *transfer)
{
    const struct stacks *stacks = transfer->stacks;
    for (size_t i = stacks->suspended.count; i-- > 0;) {
        struct stack *stack = stacks->suspended.data[i];
        size_t depth =
            stack->state.suspension == SUSPENDED_BY_GAP ? depth_after_gap(transfer, stack) : 0;
        if (depth)
            return (struct candidate){stack, depth};
    }
    return (struct candidate){0};
}

void resume_after_gap(const struct transfer *transfer)
{
    struct stacks *stacks = transfer->stacks;
    struct stack *stack = stacks->current;
    bool called = transfer->from.effect == EFFECT_CALL || transfer->from.effect == EFFECT_TRAP;
    if (stack->frames.count) {
        /* After lost trace, a loop can be at the same address by chance. */
        stack->state.resume_ips[0] = transfer->from.known && (called || stacks->thread.certain)
                                         ? transfer->from.next_ip
                                         : UNKNOWN;
        size_t depth = depth_after_gap(transfer, stack);
        if (depth) {
            stacks_pop_to(stacks, depth);
            return;
        }
    }
    struct candidate earlier = find_before_gap(transfer);
    if (!earlier.stack) {
        start_stack(transfer, SUSPENDED_BY_GAP, transfer->to->at_entry && stacks->thread.certain);
        return;
    }
    stacks_switch(stacks, SUSPENDED_BY_GAP, earlier.stack, NULL);
    stacks_pop_to(stacks, earlier.depth);
}

/* The stack that a stray one took over from, if the arrival returns into it. */
static struct candidate find_displaced(const struct transfer *transfer, const struct stack *part)
{
    const struct stacks *stacks = transfer->stacks;
    if (part->state.origin != ORIGIN_STRAY || !stacks->suspended.count)
        return (struct candidate){0};
    struct stack *last = *vec_last(&stacks->suspended);
    bool displaced = last->state.last_turn == part->state.first_turn;
    return (struct candidate){last, .depth = displaced ? depth_after_return(transfer, last) : 0};
}

bool rejoin_stack(const struct transfer *transfer, uint64_t return_address)
{
    struct stacks *stacks = transfer->stacks;
    const struct stack *part = stacks->current;
    if (part->state.origin == ORIGIN_AMBIGUOUS)
        return identify_ambiguous_stack(transfer, return_address);
    struct candidate found = find_displaced(transfer, part);
    bool unbroken = found.depth && found.stack->state.gaps_seen == stacks->thread.gaps;
    if (!found.depth && part->state.origin != ORIGIN_MOVED)
        found = find_before_gap(transfer);
    /* A stack that ran after this one began cannot have been under it all along. */
    if (!found.depth || found.stack->state.last_turn > part->state.first_turn ||
        part->state.revealed + found.depth > MAX_STACK_DEPTH)
        return false;
    stacks_rejoin(stacks, found.stack, found.depth, return_address, unbroken);
    return true;
}
