/* What a switch of stacks or tasks does. */
#include "indexer/calls/candidates.h"

/* The outermost frame with this role among the innermost ones, or NULL. */
static const struct open_frame *find_role(const struct stacks *stacks, enum function_role role)
{
    const struct stack *stack = stacks->current;
    size_t count = stack->frames.count;
    for (size_t i = count - MIN_OF(count, FRAMES_SEARCHED_FOR_SWITCH); i < count; i++)
        if (frame_role(stacks, &stack->frames.data[i]) == role)
            return &stack->frames.data[i];
    return NULL;
}

/* A scheduler can run on top of the call that suspended a coroutine, so the outermost switch
 * function counts as well as the innermost. */
enum suspension prepare_switch(const struct transfer *transfer)
{
    struct stack *stack = current_stack(transfer);
    if (!stack->frames.count || find_role(transfer->stacks, ROLE_EXIT))
        return SUSPENDED_FOR_GOOD;
    uint64_t *ips = stack->state.resume_ips;
    ips[0] = ips[1] = stack->frames.data[call_depth(stack) - 1].frame.return_address;
    const struct open_frame *open = find_role(transfer->stacks, ROLE_STACK_SWITCH);
    if (open && open->frame.shape.tails <= open - stack->frames.data)
        ips[1] = open[-open->frame.shape.tails].frame.return_address;
    return SUSPENDED_BY_SWITCH;
}

static void start_ambiguous_stack(const struct transfer *transfer, enum suspension why,
                                  bool among_known)
{
    start_stack(transfer, why, false);
    struct stack_state *state = &current_stack(transfer)->state;
    state->origin = ORIGIN_AMBIGUOUS;
    state->ambiguity.among_known = among_known;
    state->ambiguity.first_ns = state->first_ns;
    returns_add(&state->ambiguity.seen, transfer->to->ip, false);
}

/* The current stack can be a candidate itself. False if the next returns rule out all. */
static bool continue_one_of(const struct transfer *transfer, struct candidates *candidates,
                            enum suspension why)
{
    struct stacks *stacks = transfer->stacks;
    struct returns returns = {0};
    if (candidates->count)
        foresee_returns(transfer, &returns);
    bool in_doubt = narrow_down(candidates, &returns) || candidates->count > 1;
    if (!candidates->count)
        return false;
    if (!are_alike(candidates)) {
        start_ambiguous_stack(transfer, why, true);
        return true;
    }
    const struct candidate *chosen = candidates->data;
    if (in_doubt)
        doubt_all(candidates);
    if (chosen->owner != stacks)
        stacks_move(stacks, chosen->owner, chosen->stack);
    else if (chosen->stack != stacks->current)
        stacks_switch(stacks, why, chosen->stack, NULL);
    else if (in_doubt)
        stacks_doubt(stacks);
    stacks->current->state.owes_doubt = false;
    stacks_pop_to(stacks, chosen->kept);
    top_frame(transfer)->resumed = true;
    return true;
}

bool resume_switched_stack(const struct transfer *transfer, bool must_be_another)
{
    struct stacks *stacks = transfer->stacks;
    struct candidates others = find_waiting(transfer), own = {0};
    add_candidate(&own, stacks, stacks->current, depth_after_return(transfer, stacks->current));
    bool is_return_address = others.count || own.count;
    enum suspension why = prepare_switch(transfer);
    if (is_return_address && !continue_one_of(transfer, &others, why) &&
        (must_be_another || !continue_one_of(transfer, &own, why)))
        start_ambiguous_stack(transfer, why, false);
    vec_free(&others);
    vec_free(&own);
    return is_return_address;
}

bool resume_waiting_stack(const struct transfer *transfer)
{
    struct candidates candidates = find_waiting(transfer);
    bool found = candidates.count;
    if (candidates.count == 1) {
        stacks_switch(transfer->stacks, prepare_switch(transfer), candidates.data->stack, NULL);
        stacks_pop_to(transfer->stacks, candidates.data->kept);
    } else if (found && !continue_one_of(transfer, &candidates, prepare_switch(transfer))) {
        start_ambiguous_stack(transfer, prepare_switch(transfer), false);
    }
    vec_free(&candidates);
    return found;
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
    struct candidates candidates = {0};
    current->state.resume_ips[0] = current->state.resume_ips[1] = resume_ip;
    vec_each (stack, &stacks->suspended)
        if ((*stack)->state.suspension == SUSPENDED_BY_SWITCH &&
            was_interrupted_here(transfer, *stack))
            add_candidate(&candidates, stacks, *stack, (*stack)->frames.count);
    if (was_interrupted_here(transfer, current))
        add_candidate(&candidates, stacks, current, current->frames.count);
    if (!continue_one_of(transfer, &candidates, SUSPENDED_BY_SWITCH))
        start_stack(transfer, SUSPENDED_BY_SWITCH, transfer->to->at_entry);
    vec_free(&candidates);
}

bool enter_scheduler(const struct transfer *transfer)
{
    if (!find_role(transfer->stacks, ROLE_STACK_SWITCH))
        return false;
    current_stack(transfer)->state.parked = true;
    start_stack(transfer, prepare_switch(transfer), true);
    return true;
}

bool leave_scheduler(const struct transfer *transfer)
{
    if (find_role(transfer->stacks, ROLE_STACK_SWITCH))
        return false;
    struct candidates candidates = find_waiting(transfer);
    add_parked_elsewhere(transfer->stacks, transfer->to->ip, transfer->stacks->thread.ns,
                         &candidates);
    keep_running_in(&candidates, transfer->function);
    stacks_pop_to(transfer->stacks, 0);
    if (transfer->to->at_entry)
        start_stack(transfer, SUSPENDED_FOR_GOOD, true);
    else if (!continue_one_of(transfer, &candidates, SUSPENDED_FOR_GOOD))
        start_ambiguous_stack(transfer, SUSPENDED_FOR_GOOD, false);
    vec_free(&candidates);
    return true;
}

bool identify_ambiguous_stack(const struct transfer *transfer, uint64_t return_address)
{
    struct stack_state *part = &current_stack(transfer)->state;
    struct returns *seen = &part->ambiguity.seen, ahead = {0};
    if (!returns_add(seen, transfer->to->ip, return_address == UNKNOWN))
        return false;
    struct candidates candidates = find_forerunners(transfer->stacks, current_stack(transfer));
    struct returns later = returns_from(seen, 1);
    bool in_doubt = narrow_down(&candidates, &later);
    vec_each (candidate, &candidates)
        candidate->kept = candidate->depth;
    keep_running_in(&candidates, transfer->function);
    if (candidates.count)
        foresee_returns(transfer, &ahead);
    in_doubt |= narrow_down(&candidates, &ahead) || candidates.count > 1;
    bool found = are_alike(&candidates) &&
                 part->revealed + candidates.data->kept <= MAX_STACK_DEPTH &&
                 current_stack(transfer)->ended_roots.count + 2 == seen->count;
    if (found) {
        struct candidate chosen = *candidates.data;
        struct identity identity = {chosen.owner, chosen.stack, .is_certain = !in_doubt};
        identity.depths[0] = chosen.depth = depth_at_resumption(chosen.stack, seen->ips[0]);
        for (size_t i = 1; i < seen->count; i++) {
            follow_return(&chosen, seen->ips[i], seen->from_traps >> i & 1);
            identity.depths[i] = chosen.depth;
        }
        if (in_doubt)
            doubt_all(&candidates);
        stacks_identify(transfer->stacks, &identity, return_address);
    }
    vec_free(&candidates);
    return found;
}
