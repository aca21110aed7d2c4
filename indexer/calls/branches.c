/* What the calls, jumps and returns that a worker could not handle do to a stack. */
#include "indexer/calls/transfer.h"
#include "store/encoder.h"

enum { FRAMES_SEARCHED_FOR_RETURN = 1 << 12, FRAMES_SEARCHED_FOR_LANDING = 1 << 16 };

size_t depth_after_return(const struct transfer *transfer, const struct stack *stack)
{
    if (!stack_holds(stack, transfer->function))
        return 0;
    uint64_t ip = transfer->to->ip;
    size_t searched = 0;
    for (size_t depth = stack->frames.count; depth-- > 1;) {
        const struct open_frame *open = &stack->frames.data[depth];
        if (open[-1].frame.function == transfer->function &&
            (open->frame.return_address == ip || resumes_at(open->resume_ip, ip)))
            return depth;
        if (++searched == FRAMES_SEARCHED_FOR_RETURN)
            break;
    }
    return 0;
}

struct open_frame *push_frame(const struct transfer *transfer, struct frame_shape shape,
                              uint64_t return_address)
{
    return stacks_push(transfer->stacks, (struct frame){.return_address = return_address,
                                                        .function = transfer->function,
                                                        .shape = shape,
                                                        .entered = true});
}

void take_call(const struct transfer *transfer, uint64_t return_address)
{
    if (transfer->to->function->role != ROLE_SCHEDULER || !enter_scheduler(transfer))
        push_frame(transfer, shape_after_call(transfer->to->function->role), return_address);
}

static void tail_call(const struct transfer *transfer)
{
    struct stacks *stacks = transfer->stacks;
    struct open_frame from = *top_frame(transfer);
    enum function_role role = frame_role(stacks, &from);
    struct frame_shape shape =
        shape_after_jump(from.frame.shape, role, transfer->to->function->role);
    if (!jump_replaces(from.frame.shape)) {
        push_frame(transfer, shape, UNKNOWN);
        return;
    }
    if (from.frame.shape.kind == FRAME_ROOT) { /* its row must stay, for a caller revealed later */
        push_frame(transfer, (struct frame_shape){FRAME_TAIL, 1, shape.forwards}, UNKNOWN);
        return;
    }
    uint32_t stub = from.stub || role != ROLE_STUB ? from.stub : from.frame.function;
    stacks_pop_to(stacks, current_stack(transfer)->frames.count - 1);
    struct open_frame *frame = push_frame(transfer, shape, from.frame.return_address);
    frame->resume_ip = from.resume_ip;
    if (shape.forwards)
        frame->stub = stub;
    else if (stub)
        summary_note_stub_target(stacks->summary, stub, transfer->function);
}

/* The worker keeps the new frame, so only readers are told of it. */
void hand_back_tail_call(const struct transfer *transfer)
{
    stacks_pop_to(transfer->stacks, MAX_OF(current_stack(transfer)->frames.count - 1, 1));
    buffer_push_op(&transfer->stacks->ops,
                   &(struct frame){.return_address = UNKNOWN,
                                   .function = transfer->function,
                                   .shape = {FRAME_TAIL, MAX_TAIL_CHAIN, false},
                                   .entered = true});
}

/* Whether the arrival is the handler of an OCaml `try` around the instruction before `ip`. */
static bool catches_from(const struct transfer *transfer, uint64_t ip)
{
    const struct arrival *to = transfer->to;
    return ip <= to->ip && to->ip - ip < module_try_size(to->function->module, to->offset);
}

/* Whether a longjmp or an exception is known to land here in the frame below `callee`. */
static bool lands_below(const struct transfer *transfer, const struct open_frame *callee)
{
    const struct arrival *to = transfer->to;
    uint64_t return_address = callee->frame.return_address;
    return callee[-1].setjmp_ip == to->ip || catches_from(transfer, return_address) ||
           (return_address != UNKNOWN &&
            module_landing_pad(to->function->module, to->offset + return_address - to->ip) ==
                to->offset);
}

/* Pops to a frame of the arrival's function. False if the stack has none. */
static bool unwind(const struct transfer *transfer)
{
    const struct stack *stack = current_stack(transfer);
    const struct presence *presence = map_get(&stack->presences, transfer->function);
    uint64_t left = presence ? presence->frames : 0;
    size_t chosen = 0;
    /* Only the search past the first match pops nothing, so only that needs a limit. */
    for (size_t depth = stack->frames.count; left && chosen < depth + FRAMES_SEARCHED_FOR_LANDING;
         depth--) {
        const struct open_frame *open = &stack->frames.data[depth - 1];
        if (open->frame.function != transfer->function)
            continue;
        left--;
        bool certain = presence->frames == 1 ||
                       (depth < stack->frames.count && lands_below(transfer, open + 1));
        if (certain || !chosen)
            chosen = depth;
        if (certain)
            break;
    }
    if (chosen)
        stacks_pop_to(transfer->stacks, chosen);
    return chosen;
}

/* For an arrival that no instruction explains. */
void land_anywhere(const struct transfer *transfer)
{
    if (unwind(transfer))
        return;
    start_stack(transfer, SUSPENDED_BY_GAP, false);
    current_stack(transfer)->state.origin = ORIGIN_STRAY;
}

static void pop_to_caller(const struct transfer *transfer, size_t depth)
{
    struct stack *stack = current_stack(transfer);
    for (size_t i = depth; i < MIN_OF(stack->frames.count, depth + MAX_TAIL_CHAIN + 1); i++)
        if (frame_role(transfer->stacks, &stack->frames.data[i]) == ROLE_SETJMP)
            stack->frames.data[depth - 1].setjmp_ip = transfer->to->ip;
    stacks_pop_to(transfer->stacks, depth);
}

static bool return_to_caller(const struct transfer *transfer)
{
    size_t depth = depth_after_return(transfer, current_stack(transfer));
    if (depth)
        pop_to_caller(transfer, depth);
    return depth;
}

static void switch_stack(const struct transfer *transfer, bool must_be_another)
{
    if (resume_switched_stack(transfer, must_be_another))
        return;
    if (must_be_another || transfer->to->at_entry || !unwind(transfer))
        start_stack(transfer, prepare_switch(transfer), transfer->to->at_entry);
}

static void resume_task(const struct transfer *transfer)
{
    if (!leave_scheduler(transfer) && !return_to_caller(transfer))
        land_anywhere(transfer);
}

static bool jump_back_in_chain(const struct transfer *transfer)
{
    const struct stack *stack = current_stack(transfer);
    for (size_t depth = stack->frames.count; depth >= call_depth(stack); depth--)
        if (stack->frames.data[depth - 1].frame.function == transfer->function) {
            stacks_pop_to(transfer->stacks, depth);
            return true;
        }
    return false;
}

void take_jump(const struct transfer *transfer)
{
    const struct open_frame *top = top_frame(transfer);
    bool indirect = transfer->from.indirect;
    if (top->frame.function == transfer->function)
        return;
    if (indirect && frame_role(transfer->stacks, top) == ROLE_STACK_SWITCH) {
        switch_stack(transfer, false);
        return;
    }
    if (indirect && frame_role(transfer->stacks, top) == ROLE_RESUME) {
        resume_task(transfer);
        return;
    }
    if (transfer->to->at_entry || !(jump_back_in_chain(transfer) ||
                                    (indirect && (return_to_caller(transfer) || unwind(transfer)))))
        tail_call(transfer);
}

void return_from_root(const struct transfer *transfer, uint64_t return_address)
{
    struct stack *stack = current_stack(transfer);
    stacks_pop_to(transfer->stacks, 1);
    if (stack->state.row_came_late || stack->state.revealed >= MAX_STACK_DEPTH) {
        stacks_pop_to(transfer->stacks, 0);
        start_stack(transfer, SUSPENDED_BY_GAP, false);
    } else if (!rejoin_stack(transfer, return_address)) {
        stacks_reveal(transfer->stacks, transfer->function, return_address);
    }
}

/* Whether the function that returns has this role, or is a tail call of one that has. */
static bool chain_has(const struct transfer *transfer, enum function_role role)
{
    const struct stack *stack = current_stack(transfer);
    for (size_t i = call_depth(stack) - 1; i < stack->frames.count; i++) {
        const struct open_frame *open = &stack->frames.data[i];
        /* On Arm, the function that calls the switch has the role too. */
        if (frame_role(transfer->stacks, open) == role &&
            (role != ROLE_TASK_SWITCH || (open->frame.entered && !open->resumed)))
            return true;
    }
    return false;
}

/* On Arm, the unwinder enters a landing pad by a return. */
static bool is_known_landing(const struct transfer *transfer)
{
    const struct stack *stack = current_stack(transfer);
    size_t count = stack->frames.count;
    for (size_t depth = count; depth-- > 1 && count - depth <= FRAMES_SEARCHED_FOR_RETURN;) {
        const struct open_frame *open = &stack->frames.data[depth];
        if (open[-1].frame.function == transfer->function && lands_below(transfer, open))
            return true;
    }
    return false;
}

/* It has switched stacks, though no name says so, or has made calls while tracing was off. */
static void return_elsewhere(const struct transfer *transfer)
{
    if (top_frame(transfer)->frame.function == transfer->function &&
        catches_from(transfer, transfer->from.next_ip))
        return;
    if (!is_known_landing(transfer))
        stacks_note_unmatched_return(transfer->stacks, transfer->to->ip);
    if (transfer->to->at_entry) {
        start_stack(transfer, prepare_switch(transfer), true);
    } else if (!unwind(transfer)) {
        current_stack(transfer)->state.unseen_end = SHORTFALL_LOST_STACK;
        start_stack(transfer, prepare_switch(transfer), false);
        current_stack(transfer)->state.origin = ORIGIN_STRAY;
    }
}

void take_return(const struct transfer *transfer)
{
    struct stack *stack = current_stack(transfer);
    size_t depth = call_depth(stack);
    const struct open_frame *open = &stack->frames.data[depth - 1];
    if (chain_has(transfer, ROLE_STACK_SWITCH)) {
        switch_stack(transfer, false);
    } else if (transfer->stacks->thread.hosts_tasks && chain_has(transfer, ROLE_TASK_SWITCH)) {
        switch_stack(transfer, true);
    } else if (depth == 1 &&
               !(top_frame(transfer)->frame.shape.forwards && transfer->to->at_entry)) {
        return_from_root(transfer, transfer->to->ip);
    } else if (open->frame.shape.kind == FRAME_INTERRUPT && !open->restores) {
        return_from_handler(transfer, depth);
    } else if (depth > 1 && open->frame.return_address == transfer->to->ip) {
        pop_to_caller(transfer, depth - 1);
        take_jump(transfer); /* if the call was its function's last instruction */
    } else if (return_to_caller(transfer)) {
        return;
    } else if (top_frame(transfer)->frame.shape.forwards) { /* a resolver can leave by `ret` */
        tail_call(transfer);
    } else if (!resume_waiting_stack(transfer)) {
        return_elsewhere(transfer);
    }
}

/* Code that is not traced has called the arrival. */
void enter_from_outside(const struct transfer *transfer)
{
    struct stack *stack = current_stack(transfer);
    if (stack->frames.count) {
        take_call(transfer, UNKNOWN);
        return;
    }
    /* No new stack, which would cost a row for each call of a filtered function. */
    push_frame(transfer, (struct frame_shape){.kind = FRAME_ROOT}, UNKNOWN);
    stack->state.row_came_late = true;
}

/* Tracing was off, as an address filter makes it, so callees and callers can be missing. */
void come_back(const struct transfer *transfer)
{
    struct stacks *stacks = transfer->stacks;
    const struct frame *top = &top_frame(transfer)->frame;
    if (!transfer->to->at_entry) {
        if (top->function != transfer->function && !return_to_caller(transfer))
            land_anywhere(transfer);
    } else if (transfer->from.effect == EFFECT_CALL || stacks->thread.returned ||
               top->shape.forwards) {
        enter_from_outside(transfer);
    } else if (transfer->from.next_ip == transfer->to->ip) {
        take_jump(transfer);
    } else { /* it left by a tail call, whose return the trace does not show */
        stacks_doubt(stacks);
        stacks_pop_to(stacks, call_depth(stacks->current) - 1);
        enter_from_outside(transfer);
    }
}
