#include "indexer/calls/decide.h"

#include "indexer/calls/transfer.h"
#include "store/encoder.h"

enum {
    FRAMES_SEARCHED_FOR_RETURN = 1 << 12,
    NESTED_INTERRUPTS_SEARCHED = 8,
    LONGEST_SYSTEM_CALL_BYTES = 4,
};

/* The kernel restarts an interrupted system call by going back to its instruction. */
static bool resumes_at(uint64_t resume_ip, uint64_t ip)
{
    return resume_ip != UNKNOWN && resume_ip - ip <= LONGEST_SYSTEM_CALL_BYTES;
}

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

static struct open_frame *push(const struct transfer *transfer, struct frame_shape shape,
                               uint64_t return_address)
{
    return stacks_push(transfer->stacks, (struct frame){.return_address = return_address,
                                                        .function = transfer->function,
                                                        .shape = shape,
                                                        .entered = true});
}

static void call(const struct transfer *transfer, uint64_t return_address)
{
    push(transfer, shape_after_call(transfer->to->function->role), return_address);
}

static void interrupt(const struct transfer *transfer, uint64_t resume_ip)
{
    push(transfer, (struct frame_shape){.kind = FRAME_INTERRUPT}, UNKNOWN)->resume_ip = resume_ip;
}

static void tail_call(const struct transfer *transfer)
{
    struct stacks *stacks = transfer->stacks;
    struct open_frame from = *top_frame(transfer);
    enum function_role role = frame_role(stacks, &from);
    struct frame_shape shape =
        shape_after_jump(from.frame.shape, role, transfer->to->function->role);
    if (!jump_replaces(from.frame.shape)) {
        push(transfer, shape, UNKNOWN);
        return;
    }
    if (from.frame.shape.kind == FRAME_ROOT) { /* its row must stay, for a caller revealed later */
        push(transfer, (struct frame_shape){FRAME_TAIL, 1, shape.forwards}, UNKNOWN);
        return;
    }
    uint32_t stub = from.stub || role != ROLE_STUB ? from.stub : from.frame.function;
    stacks_pop_to(stacks, current_stack(transfer)->frames.count - 1);
    struct open_frame *frame = push(transfer, shape, from.frame.return_address);
    frame->resume_ip = from.resume_ip;
    if (shape.forwards)
        frame->stub = stub;
    else if (stub)
        summary_note_stub_target(stacks->summary, stub, transfer->function);
}

/* The worker keeps the new frame, so only readers are told of it. */
static void hand_back_tail_call(const struct transfer *transfer)
{
    stacks_pop_to(transfer->stacks, MAX_OF(current_stack(transfer)->frames.count - 1, 1));
    buffer_push_op(&transfer->stacks->ops,
                   &(struct frame){.return_address = UNKNOWN,
                                   .function = transfer->function,
                                   .shape = {FRAME_TAIL, MAX_TAIL_CHAIN, false},
                                   .entered = true});
}

/* Whether a longjmp or an exception is known to land here in the frame below `callee`. */
static bool lands_below(const struct transfer *transfer, const struct open_frame *callee)
{
    const struct arrival *to = transfer->to;
    uint64_t return_address = callee->frame.return_address;
    return callee[-1].setjmp_ip == to->ip ||
           (return_address != UNKNOWN &&
            module_landing_pad(to->function->module, to->offset + return_address - to->ip) ==
                to->offset);
}

bool unwind(const struct transfer *transfer)
{
    const struct stack *stack = current_stack(transfer);
    const struct presence *presence = map_get(&stack->presences, transfer->function);
    uint64_t left = presence ? presence->frames : 0;
    size_t chosen = 0;
    for (size_t depth = stack->frames.count; left; depth--) {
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
static void land_anywhere(const struct transfer *transfer)
{
    if (!unwind(transfer))
        start_stack(transfer, SUSPENDED_BY_GAP, false);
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

static void switch_stack(const struct transfer *transfer)
{
    if (resume_switched_stack(transfer) || return_to_caller(transfer))
        return;
    if (transfer->to->at_entry || !unwind(transfer))
        start_stack(transfer, SUSPENDED_BY_SWITCH, transfer->to->at_entry);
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

static void jump(const struct transfer *transfer)
{
    const struct open_frame *top = top_frame(transfer);
    bool indirect = transfer->from.indirect;
    if (top->frame.function == transfer->function)
        return;
    if (indirect && frame_role(transfer->stacks, top) == ROLE_STACK_SWITCH) {
        switch_stack(transfer);
        return;
    }
    if (transfer->to->at_entry || !(jump_back_in_chain(transfer) ||
                                    (indirect && (return_to_caller(transfer) || unwind(transfer)))))
        tail_call(transfer);
}

static void return_from_root(const struct transfer *transfer, uint64_t return_address)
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

static bool chain_switches_stacks(const struct transfer *transfer)
{
    const struct stack *stack = current_stack(transfer);
    for (size_t i = call_depth(stack) - 1; i < stack->frames.count; i++)
        if (frame_role(transfer->stacks, &stack->frames.data[i]) == ROLE_STACK_SWITCH)
            return true;
    return false;
}

/* A signal handler returns to a trampoline, which asks the kernel to go back. */
static void enter_restorer(const struct transfer *transfer, size_t depth)
{
    uint64_t resume_ip = current_stack(transfer)->frames.data[depth - 1].resume_ip;
    stacks_pop_to(transfer->stacks, depth - 1);
    interrupt(transfer, resume_ip);
    top_frame(transfer)->restores = true;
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

static void return_(const struct transfer *transfer)
{
    struct stack *stack = current_stack(transfer);
    size_t depth = call_depth(stack);
    const struct open_frame *open = &stack->frames.data[depth - 1];
    if (chain_switches_stacks(transfer)) {
        switch_stack(transfer);
    } else if (depth == 1 &&
               !(top_frame(transfer)->frame.shape.forwards && transfer->to->at_entry)) {
        return_from_root(transfer, transfer->to->ip);
    } else if (open->frame.shape.kind == FRAME_INTERRUPT &&
               !resumes_at(open->resume_ip, transfer->to->ip)) {
        enter_restorer(transfer, depth);
    } else if (depth > 1 && open->frame.return_address == transfer->to->ip) {
        pop_to_caller(transfer, depth - 1);
        jump(transfer); /* if the call was its function's last instruction */
    } else if (return_to_caller(transfer)) {
        return;
    } else if (depth > 1 && open->frame.return_address == transfer->to->ip) {
        /* The call ended its function, which runs on into the next, as ld.so's _start does. */
        stacks_pop_to(transfer->stacks, depth - 1);
        tail_call(transfer);
    } else if (top_frame(transfer)->frame.shape.forwards) { /* a resolver can leave by `ret` */
        tail_call(transfer);
    } else if (!resume_switched_stack(transfer)) {
        transfer->stacks->summary->unmatched_returns += !is_known_landing(transfer);
        /* Most likely it has switched stacks, though no name says so. */
        if (transfer->to->at_entry || !unwind(transfer))
            start_stack(transfer, SUSPENDED_BY_SWITCH, transfer->to->at_entry);
    }
}

/* Ends the interrupt that goes on at the arrival, with those nested in it. */
static bool end_interrupt(const struct transfer *transfer)
{
    const struct open_frame *frames = current_stack(transfer)->frames.data;
    size_t depth = top_frame(transfer)->interrupts;
    for (int i = 0; i < NESTED_INTERRUPTS_SEARCHED && depth > 1; i++) {
        if (resumes_at(frames[depth - 1].resume_ip, transfer->to->ip) &&
            frames[depth - 2].frame.function == transfer->function) {
            stacks_pop_to(transfer->stacks, depth - 1);
            return true;
        }
        depth = frames[depth - 2].interrupts;
    }
    return false;
}

/* A signal that follows another's trampoline interrupts the same place. */
static uint64_t drop_restorer(const struct transfer *transfer, uint64_t resume_ip)
{
    const struct open_frame *top = top_frame(transfer);
    if (!top->restores)
        return resume_ip;
    resume_ip = top->resume_ip;
    stacks_pop_to(transfer->stacks, current_stack(transfer)->frames.count - 1);
    return resume_ip;
}

/* After a system call or an interrupt: in the kernel, in a signal handler, or back already. */
static void trap(const struct transfer *transfer)
{
    const struct departure *from = &transfer->from;
    uint64_t resume_ip = from->known ? from->next_ip : UNKNOWN;
    if (top_frame(transfer)->restores && end_interrupt(transfer))
        return;
    if (resume_ip == transfer->to->ip ||
        (from->effect == EFFECT_TRAP && resumes_at(resume_ip, transfer->to->ip)))
        jump(transfer);
    else if (!from->untraced)
        interrupt(transfer, resume_ip);
    else if (transfer->to->at_entry)
        interrupt(transfer, drop_restorer(transfer, resume_ip));
    else if (!end_interrupt(transfer))
        land_anywhere(transfer);
}

static void return_from_trap(const struct transfer *transfer)
{
    size_t depth = top_frame(transfer)->interrupts;
    if (transfer->from.next_ip == transfer->to->ip) { /* used only to serialise */
        jump(transfer);
    } else if (!depth) {
        return_from_root(transfer, UNKNOWN);
    } else if (!end_interrupt(transfer)) {
        uint64_t resume_ip = current_stack(transfer)->frames.data[depth - 1].resume_ip;
        stacks_pop_to(transfer->stacks, depth - 1);
        if (transfer->to->at_entry) /* the kernel delivers a signal */
            interrupt(transfer, drop_restorer(transfer, resume_ip));
        else
            land_anywhere(transfer);
    }
}

/* Tracing was off, as an address filter makes it, so callees and callers can be missing. */
static void come_back(const struct transfer *transfer)
{
    bool called = transfer->from.effect == EFFECT_CALL || transfer->stacks->thread.returned;
    if (!transfer->to->at_entry) {
        if (top_frame(transfer)->frame.function != transfer->function &&
            !return_to_caller(transfer))
            land_anywhere(transfer);
    } else if (called) {
        call(transfer, UNKNOWN);
    } else {
        jump(transfer);
    }
}

static void begin_transaction(struct stacks *stacks)
{
    struct transaction *transaction = &stacks->thread.transaction;
    size_t depth = stacks->current ? stacks->current->frames.count : 0;
    transaction->depth = depth;
    transaction->count = (uint32_t)MIN_OF(depth, FRAMES_RESTORED_AT_ABORT);
    for (size_t i = 0; i < transaction->count; i++)
        transaction->frames[i] = stacks->current->frames.data[depth - transaction->count + i].frame;
}

/* Frames that returned inside the transaction, as a lock function's does, come back. */
static void abort_transaction(const struct transfer *transfer)
{
    const struct transaction *transaction = &transfer->stacks->thread.transaction;
    const struct stack *stack = current_stack(transfer);
    size_t base = transaction->depth - transaction->count, kept = 0;
    while (kept < transaction->count && base + kept < stack->frames.count &&
           stack->frames.data[base + kept].frame.entry_index ==
               transaction->frames[kept].entry_index)
        kept++;
    if (kept) {
        stacks_pop_to(transfer->stacks, base + kept);
        for (; kept < transaction->count; kept++) {
            struct frame frame = transaction->frames[kept];
            frame.entered = false;
            stacks_push(transfer->stacks, frame);
        }
    }
    if (top_frame(transfer)->frame.function == transfer->function)
        return;
    if (transfer->to->at_entry) /* an interrupt was the cause */
        interrupt(transfer, UNKNOWN);
    else
        land_anywhere(transfer);
}

/* Only the kernel's way back to user code shows an exec. */
static bool starts_new_program(const struct transfer *transfer)
{
    const struct departure *from = &transfer->from;
    return transfer->stacks->thread.replaced && from->next_ip != transfer->to->ip &&
           ((from->effect == EFFECT_TRAP && from->untraced) ||
            (from->effect == EFFECT_TRAP_RETURN && transfer->to->at_entry));
}

static void decide_on_stack(const struct transfer *transfer)
{
    const struct departure *from = &transfer->from;
    if (from->interrupted || from->effect == EFFECT_TRAP)
        trap(transfer);
    else if (from->effect == EFFECT_TRAP_RETURN)
        return_from_trap(transfer);
    else if (from->effect == EFFECT_RETURN)
        return_(transfer);
    else if (from->untraced)
        come_back(transfer);
    else if (from->effect == EFFECT_CALL)
        call(transfer, from->next_ip);
    else
        jump(transfer);
}

static void decide_arrival(const struct transfer *transfer)
{
    struct thread_state *thread = &transfer->stacks->thread;
    struct stack *stack = current_stack(transfer);
    bool at_entry = transfer->to->at_entry;
    if (transfer->stacks->opening.count) {
        stacks_open(transfer->stacks);
    } else if (!stack) {
        start_stack(transfer, SUSPENDED_BY_GAP, at_entry && !thread->lost);
    } else if (transfer->to->adopted) {
        hand_back_tail_call(transfer);
    } else if (thread->lost) {
        resume_after_gap(transfer);
    } else if (!stack->frames.count && at_entry) { /* no row for each call of a filtered function */
        push(transfer, (struct frame_shape){.kind = FRAME_ROOT}, UNKNOWN);
        stack->state.row_came_late = true;
    } else if (!stack->frames.count || starts_new_program(transfer) ||
               (stack->frames.count > MAX_STACK_DEPTH &&
                (transfer->from.effect != EFFECT_NONE || !at_entry))) {
        thread->replaced &= !starts_new_program(transfer);
        start_stack(transfer, SUSPENDED_BY_GAP, at_entry);
    } else if (thread->aborted) {
        abort_transaction(transfer);
    } else {
        decide_on_stack(transfer);
    }
}

static void arrive(struct stacks *stacks, const struct step *step, const struct step *end)
{
    struct thread_state *thread = &stacks->thread;
    const struct arrival *to = &step->arrival;
    struct transfer transfer = {
        stacks,   to, summary_function_id(stacks->summary, to->function), thread->departure,
        step + 1, end};
    if (transfer.from.maybe_not_taken && transfer.from.next_ip == to->ip)
        transfer.from.effect = EFFECT_NONE;
    thread->replaced |= stacks->current && thread->epoch != to->epoch;
    thread->epoch = to->epoch;
    decide_arrival(&transfer);
    summary_touch(stacks->summary,
                  stack_presence(stacks, stacks->current, transfer.function)->usage,
                  thread->ordinal);
    thread->replaced &= !thread->lost && !thread->departure.untraced;
    thread->departure = (struct departure){0};
    thread->returned = thread->lost = thread->aborted = false;
}

static void leave(struct stacks *stacks)
{
    struct thread_state *thread = &stacks->thread;
    const struct stack *stack = stacks->current;
    bool trapped = thread->departure.effect == EFFECT_TRAP_RETURN;
    size_t depth = trapped ? MAX_OF(vec_last(&stack->frames)->interrupts, 1) : call_depth(stack);
    const struct open_frame *open = &stack->frames.data[depth - 1];
    thread->departure = (struct departure){
        .next_ip = MIN_OF(open->resume_ip, open->frame.return_address), .known = true};
    thread->returned = true;
    stacks_pop_to(stacks, depth - 1);
}

static void depart(struct thread_state *thread, struct departure departure)
{
    bool interrupted = departure.interrupted || thread->departure.interrupted;
    bool untraced = departure.untraced || thread->departure.untraced;
    if (departure.known)
        thread->departure = departure;
    thread->departure.interrupted = interrupted;
    thread->departure.untraced = untraced;
}

static void note_gap(struct stacks *stacks, enum event_kind kind)
{
    struct thread_state *thread = &stacks->thread;
    thread->gaps++;
    if (stacks->current)
        stacks->current->state.doubtful = stacks->current->frames.count;
    if (kind == EVENT_LOST_RECORDS)
        return;
    bool left_for_a_while = kind == EVENT_MISSING_CODE || kind == EVENT_TRACE_ON;
    thread->certain = left_for_a_while && (thread->certain || !thread->lost);
    thread->lost = true;
}

void decide_step(struct stacks *stacks, const struct call_log *log, const struct step *step,
                 const struct step *end, uint64_t first_index)
{
    stacks_advance(stacks, first_index + step->index, step->ns);
    switch (step->kind) {
    case STEP_HANDOVER:
        stacks_take_over(stacks, log, step, first_index);
        return;
    case STEP_DEPART:
        depart(&stacks->thread, step->departure);
        return;
    case STEP_GAP:
        note_gap(stacks, step->gap.event.kind);
        return;
    case STEP_TX_BEGIN:
        begin_transaction(stacks);
        return;
    case STEP_TX_ABORT:
        stacks->thread.aborted = true;
        return;
    case STEP_ARRIVE:
        arrive(stacks, step, end);
        break;
    case STEP_LEAVE:
        leave(stacks);
        break;
    }
    buffer_varint(&stacks->ops, OP_END);
}
