/* Follows a worker's steps, and picks the rule for each arrival. */
#include "indexer/calls/decide.h"

#include "indexer/calls/transfer.h"
#include "store/encoder.h"

/* Only the kernel's way back to user code shows an exec: with new mappings, or where the records do
 * not say when those came, at a program's entry point. */
static bool starts_new_program(const struct transfer *transfer)
{
    const struct departure *from = &transfer->from;
    const struct arrival *to = transfer->to;
    return from->next_ip != to->ip &&
           ((from->effect == EFFECT_TRAP && from->untraced) ||
            (from->effect == EFFECT_TRAP_RETURN && to->at_entry)) &&
           (transfer->stacks->thread.replaced ||
            module_entry_offset(to->function->module) == to->offset);
}

static void decide_on_stack(const struct transfer *transfer)
{
    const struct departure *from = &transfer->from;
    if (from->interrupted || from->effect == EFFECT_TRAP)
        take_trap(transfer);
    else if (from->effect == EFFECT_TRAP_RETURN)
        return_from_trap(transfer);
    else if (from->effect == EFFECT_RETURN)
        take_return(transfer);
    else if (from->untraced)
        come_back(transfer);
    else if (from->effect == EFFECT_CALL)
        take_call(transfer, from->next_ip);
    else
        take_jump(transfer);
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
    } else if (!stack->frames.count && at_entry) {
        enter_from_outside(transfer);
    } else if (!stack->frames.count || starts_new_program(transfer) ||
               (stack->frames.count > MAX_STACK_DEPTH &&
                (transfer->from.effect != EFFECT_NONE || !at_entry))) {
        if (starts_new_program(transfer)) {
            thread->replaced = false;
            stack->state.unseen_end = SHORTFALL_TRACE_END;
        }
        start_stack(transfer, SUSPENDED_BY_GAP, at_entry);
    } else if (thread->aborted) {
        abort_transaction(transfer);
    } else {
        decide_on_stack(transfer);
    }
}

/* A return thunk runs in the frame of the function that jumped to it. */
static void see_through_thunk(struct transfer *transfer, struct arrival *arrival)
{
    const struct stack *stack = current_stack(transfer);
    enum effect effect = transfer->from.effect;
    if (arrival->function->role != ROLE_RETURN_THUNK || !stack || !stack->frames.count ||
        transfer->stacks->thread.lost || effect == EFFECT_CALL || effect == EFFECT_RETURN)
        return;
    size_t interrupts = top_frame(transfer)->interrupts;
    bool ends_interrupt = effect == EFFECT_TRAP_RETURN || top_frame(transfer)->restores;
    size_t depth = ends_interrupt && interrupts > 1 ? interrupts - 1 : stack->frames.count;
    transfer->function = stack->frames.data[depth - 1].frame.function;
    arrival->at_entry = false;
}

static void arrive(struct stacks *stacks, const struct call_log *log, const struct step *step,
                   const struct step *end)
{
    struct thread_state *thread = &stacks->thread;
    struct arrival arrival = step->arrival, *to = &arrival;
    struct transfer transfer = {
        stacks,   to, summary_function_id(stacks->summary, to->function), thread->departure, log,
        step + 1, end};
    see_through_thunk(&transfer, to);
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

static void note_gap(struct stacks *stacks, enum event_kind kind)
{
    struct thread_state *thread = &stacks->thread;
    thread->gaps++;
    thread->transaction = (struct transaction){0}; /* a later abort may be another's */
    if (stacks->current)
        stacks->current->state.doubtful = stacks->current->state.gapped =
            stacks->current->frames.count;
    if (!event_loses_path(kind))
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
        departure_add(&stacks->thread.departure, step->departure);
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
        arrive(stacks, log, step, end);
        break;
    case STEP_LEAVE:
        leave(stacks);
        break;
    }
    buffer_varint(&stacks->ops, OP_END);
}
