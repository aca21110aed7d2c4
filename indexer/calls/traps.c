/* What system calls, interrupts, signals and transactions do to a stack. */
#include "indexer/calls/transfer.h"

enum { NESTED_INTERRUPTS_SEARCHED = 8 };

static void interrupt(const struct transfer *transfer, uint64_t resume_ip)
{
    push_frame(transfer, (struct frame_shape){.kind = FRAME_INTERRUPT}, UNKNOWN)->resume_ip =
        resume_ip;
}

/* A signal handler returns to a trampoline, which asks the kernel to go back. A call that an
 * interrupt has made up, as Go's preemption and Linux's code patching do, returns directly. */
void return_from_handler(const struct transfer *transfer, size_t depth)
{
    uint64_t resume_ip = current_stack(transfer)->frames.data[depth - 1].resume_ip;
    stacks_pop_to(transfer->stacks, depth - 1);
    if (top_frame(transfer)->frame.function == transfer->function &&
        (!top_frame(transfer)->restores || resumes_at(resume_ip, transfer->to->ip)))
        return;
    interrupt(transfer, resume_ip);
    top_frame(transfer)->restores = true;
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

/* A kernel pauses its own trace around a context switch. In user code, it is the recorder that has
 * paused, as for a snapshot, and the program has run on unseen. */
static void go_on_after_pause(const struct transfer *transfer)
{
    const struct open_frame *top = top_frame(transfer);
    bool in_kernel = transfer->to->ip >> 63;
    if (!in_kernel && !top->restores && top->frame.function != transfer->function)
        stacks_doubt(transfer->stacks);
    land_anywhere(transfer);
}

/* After a system call or an interrupt: in the kernel, in a signal handler, or back already. */
void take_trap(const struct transfer *transfer)
{
    const struct departure *from = &transfer->from;
    uint64_t resume_ip = from->known ? from->next_ip : UNKNOWN;
    if (top_frame(transfer)->restores && end_interrupt(transfer))
        return;
    if (resume_ip == transfer->to->ip ||
        (from->effect == EFFECT_TRAP && resumes_at(resume_ip, transfer->to->ip)))
        take_jump(transfer);
    else if (!from->untraced)
        interrupt(transfer, resume_ip);
    else if (transfer->to->at_entry)
        interrupt(transfer, drop_restorer(transfer, resume_ip));
    else if (!end_interrupt(transfer))
        go_on_after_pause(transfer);
}

void return_from_trap(const struct transfer *transfer)
{
    const struct open_frame *frames = current_stack(transfer)->frames.data;
    size_t depth = top_frame(transfer)->interrupts;
    if (transfer->from.may_switch_tasks && depth > 1 && !frames[depth - 2].interrupts &&
        frames[depth - 1].resume_ip != UNKNOWN) {
        uint64_t resume_ip = frames[depth - 1].resume_ip;
        stacks_pop_to(transfer->stacks, depth - 1);
        resume_interrupted_task(transfer, resume_ip);
    } else if (transfer->from.next_ip == transfer->to->ip && !transfer->from.may_switch_tasks) {
        /* It is used only to serialise. */
        take_jump(transfer);
    } else if (!depth) {
        return_from_root(transfer, UNKNOWN);
    } else if (!end_interrupt(transfer)) {
        uint64_t resume_ip = frames[depth - 1].resume_ip;
        stacks_pop_to(transfer->stacks, depth - 1);
        if (transfer->to->at_entry) /* the kernel delivers a signal */
            interrupt(transfer, drop_restorer(transfer, resume_ip));
        else
            land_anywhere(transfer);
    }
}

void begin_transaction(struct stacks *stacks)
{
    struct transaction *transaction = &stacks->thread.transaction;
    size_t depth = stacks->current ? stacks->current->frames.count : 0;
    transaction->depth = depth;
    transaction->count = (uint32_t)MIN_OF(depth, FRAMES_RESTORED_AT_ABORT);
    for (size_t i = 0; i < transaction->count; i++)
        transaction->frames[i] = stacks->current->frames.data[depth - transaction->count + i].frame;
}

/* Frames that returned inside the transaction, as a lock function's does, come back. */
void abort_transaction(const struct transfer *transfer)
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
