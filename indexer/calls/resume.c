/* Finds the suspended stack that execution has come back to, after a gap or a stack switch. */
#include "indexer/calls/transfer.h"

enum { FRAMES_SEARCHED_FOR_SWITCH = 64, RETURNS_LOOKED_AHEAD = 16, STEPS_LOOKED_AHEAD = 256 };

struct candidate {
    struct stack *stack;
    size_t depth; /* frames that remain after the returns matched so far */
    size_t kept;  /* frames that remain at the arrival */
};

/* A scheduler can run on top of the call that suspended a coroutine, as Go's does, so the
 * outermost switch function counts as well as the innermost. */
static void note_resume_ips(const struct stacks *stacks, struct stack *stack)
{
    uint64_t *ips = stack->state.resume_ips;
    size_t depth = stack->frames.count;
    ips[0] = ips[1] = stack->frames.data[call_depth(stack) - 1].frame.return_address;
    for (size_t i = depth; i-- > depth - MIN_OF(depth, FRAMES_SEARCHED_FOR_SWITCH);) {
        const struct open_frame *open = &stack->frames.data[i];
        if (frame_role(stacks, open) == ROLE_STACK_SWITCH && open->frame.shape.tails <= i)
            ips[1] = open[-open->frame.shape.tails].frame.return_address;
    }
}

static void start_new_stack(const struct transfer *transfer, enum suspension why, bool entered)
{
    stacks_switch(
        transfer->stacks, why, NULL,
        &(struct frame){.return_address = UNKNOWN,
                        .function = transfer->function,
                        .shape = {FRAME_ROOT, 0, role_forwards(transfer->to->function->role)},
                        .entered = entered});
}

void start_stack(const struct transfer *transfer, enum suspension why, bool entered)
{
    struct stack *stack = current_stack(transfer);
    if (why == SUSPENDED_BY_SWITCH)
        note_resume_ips(transfer->stacks, stack);
    else if (stack && !transfer->stacks->thread.lost)
        stack->state.resume_ips[0] = UNKNOWN;
    start_new_stack(transfer, why, entered);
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
            return (struct candidate){stack, depth, depth};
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

/* Where the next frame from before the switch returns to, or UNKNOWN. */
static uint64_t next_outer_return(const struct step **step, const struct step *end)
{
    size_t newer = 0; /* calls since the switch that are still open */
    bool returns = false;
    for (; *step < end; ++*step) {
        const struct step *next = *step;
        if (next->kind == STEP_HANDOVER)
            newer += next->handover.open_calls;
        else if (next->kind == STEP_DEPART && next->departure.effect == EFFECT_RETURN)
            returns = true;
        else if (next->kind == STEP_DEPART && !next->departure.indirect &&
                 next->departure.effect == EFFECT_NONE)
            returns = false;
        else if (next->kind != STEP_ARRIVE)
            break;
        else if (returns && !newer--)
            return (*step)++->arrival.ip;
    }
    return UNKNOWN;
}

/* Keeps the candidates whose next frame returns to `ip`, unless none does. */
static size_t keep_returning_to(struct candidate *candidates, size_t count, uint64_t ip)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct candidate candidate = candidates[i];
        const struct open_frame *frames = candidate.stack->frames.data;
        size_t below = 1U + frames[candidate.depth - 1].frame.shape.tails;
        if (below < candidate.depth && frames[candidate.depth - below].frame.return_address == ip)
            candidates[kept++] =
                (struct candidate){candidate.stack, candidate.depth - below, candidate.kept};
    }
    return kept;
}

static size_t narrow_down(const struct transfer *transfer, struct candidate *candidates,
                          size_t count)
{
    const struct step *step = transfer->later;
    const struct step *end = step + MIN_OF(transfer->end - step, STEPS_LOOKED_AHEAD);
    for (int i = 0; i < RETURNS_LOOKED_AHEAD && count > 1; i++) {
        uint64_t ip = next_outer_return(&step, end);
        size_t kept = ip == UNKNOWN ? 0 : keep_returning_to(candidates, count, ip);
        if (!kept)
            break;
        count = kept;
    }
    return count;
}

static bool are_alike(const struct candidate *candidates, size_t count)
{
    uint64_t path = candidates->stack->frames.data[candidates->depth - 1].path;
    for (size_t i = 1; i < count; i++)
        if (candidates[i].stack->frames.data[candidates[i].depth - 1].path != path)
            return false;
    return true;
}

static bool waits_at(const struct stack *stack, uint64_t ip)
{
    return stack->state.suspension == SUSPENDED_BY_SWITCH &&
           (stack->state.resume_ips[0] == ip || stack->state.resume_ips[1] == ip);
}

/* The current stack's resume addresses must be set. It can be a candidate itself. */
static void continue_one_of(const struct transfer *transfer, struct candidate *candidates,
                            size_t count)
{
    struct stacks *stacks = transfer->stacks;
    count = narrow_down(transfer, candidates, count);
    if (!are_alike(candidates, count)) {
        start_new_stack(transfer, SUSPENDED_BY_SWITCH, false);
        stacks->current->state.origin = ORIGIN_AMBIGUOUS;
        return;
    }
    if (candidates->stack != stacks->current)
        stacks_switch(stacks, SUSPENDED_BY_SWITCH, candidates->stack, NULL);
    /* Among stacks that are alike, the functions are certain, but not when each was entered. */
    if (count > 1)
        stacks_doubt(stacks);
    stacks_pop_to(stacks, candidates->kept);
}

bool resume_switched_stack(const struct transfer *transfer)
{
    struct stacks *stacks = transfer->stacks;
    struct candidate candidates[MAX_SUSPENDED_STACKS];
    size_t count = 0;
    vec_each (stack, &stacks->suspended) {
        size_t depth =
            waits_at(*stack, transfer->to->ip) ? depth_after_return(transfer, *stack) : 0;
        if (depth && count < COUNT_OF(candidates))
            candidates[count++] = (struct candidate){*stack, depth, depth};
    }
    if (!count)
        return false;
    note_resume_ips(stacks, stacks->current);
    continue_one_of(transfer, candidates, count);
    return true;
}

/* A fault handler may step over the instruction, and an interrupted one may start again. */
static bool was_interrupted_here(const struct transfer *transfer, const struct stack *stack)
{
    uint64_t ip = transfer->to->ip, resume_ip = stack->state.resume_ips[0];
    return vec_last(&stack->frames)->frame.function == transfer->function &&
           (stack == current_stack(transfer)
                ? resumes_at(resume_ip, ip) || resumes_at(ip, resume_ip)
                : resume_ip == ip);
}

void resume_interrupted_task(const struct transfer *transfer, uint64_t resume_ip)
{
    struct stacks *stacks = transfer->stacks;
    struct stack *current = stacks->current;
    struct candidate candidates[MAX_SUSPENDED_STACKS + 1];
    size_t count = 0;
    current->state.resume_ips[0] = current->state.resume_ips[1] = resume_ip;
    vec_each (stack, &stacks->suspended)
        if ((*stack)->state.suspension == SUSPENDED_BY_SWITCH && count < MAX_SUSPENDED_STACKS &&
            was_interrupted_here(transfer, *stack))
            candidates[count++] =
                (struct candidate){*stack, (*stack)->frames.count, (*stack)->frames.count};
    if (was_interrupted_here(transfer, current))
        candidates[count++] =
            (struct candidate){current, current->frames.count, current->frames.count};
    if (count)
        continue_one_of(transfer, candidates, count);
    else
        start_new_stack(transfer, SUSPENDED_BY_SWITCH, transfer->to->at_entry);
}

static struct candidate find_switched(const struct transfer *transfer, uint32_t root)
{
    vec_each (stack, &transfer->stacks->suspended) {
        size_t depth =
            (*stack)->state.suspension == SUSPENDED_BY_SWITCH && stack_holds(*stack, root)
                ? depth_after_return(transfer, *stack)
                : 0;
        if (depth)
            return (struct candidate){*stack, depth, depth};
    }
    return (struct candidate){0};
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
    struct candidate found = find_displaced(transfer, part);
    bool unbroken = found.depth && found.stack->state.gaps_seen == stacks->thread.gaps;
    if (!found.depth)
        found = part->state.origin == ORIGIN_AMBIGUOUS
                    ? find_switched(transfer, part->frames.data->frame.function)
                    : find_before_gap(transfer);
    /* A stack that ran after this one began cannot have been under it all along. */
    if (!found.depth || found.stack->state.last_turn > part->state.first_turn ||
        part->state.revealed + found.depth > MAX_STACK_DEPTH)
        return false;
    stacks_rejoin(stacks, found.stack, found.depth, return_address, unbroken);
    return true;
}
