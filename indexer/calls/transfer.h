/* The rules that decide.c chooses from, and what they share. Each leaves the arrival's function
 * in the innermost frame. */
#ifndef INDEXER_CALLS_TRANSFER_H
#define INDEXER_CALLS_TRANSFER_H

#include "indexer/calls/stacks.h"

enum { LONGEST_SYSTEM_CALL_BYTES = 4 };

/* An arrival that is being decided. */
struct transfer {
    struct stacks *stacks;
    const struct arrival *to;
    uint32_t function; /* the ID of to->function */
    struct departure from;
    const struct call_log *log;
    const struct step *later, *end; /* as far as the thread is known to run on without a break */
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

/* The kernel restarts an interrupted system call by going back to its instruction. */
static inline bool resumes_at(uint64_t resume_ip, uint64_t ip)
{
    return resume_ip != UNKNOWN && resume_ip - ip <= LONGEST_SYSTEM_CALL_BYTES;
}

/* branches.c */

struct open_frame *push_frame(const struct transfer *transfer, struct frame_shape shape,
                              uint64_t return_address);
void take_call(const struct transfer *transfer, uint64_t return_address);
void take_jump(const struct transfer *transfer);
void take_return(const struct transfer *transfer);
void hand_back_tail_call(const struct transfer *transfer);
void return_from_root(const struct transfer *transfer, uint64_t return_address);
void land_anywhere(const struct transfer *transfer);
void enter_from_outside(const struct transfer *transfer);
void come_back(const struct transfer *transfer);

/* How many frames remain if a frame returns to the arrival; 0 if none does. */
size_t depth_after_return(const struct transfer *transfer, const struct stack *stack);

/* traps.c */

void take_trap(const struct transfer *transfer);
void return_from_trap(const struct transfer *transfer);
void return_from_handler(const struct transfer *transfer, size_t depth);
void begin_transaction(struct stacks *stacks);
void abort_transaction(const struct transfer *transfer);

/* resume.c */

/* Goes on with a stack of which nothing is known. */
void start_stack(const struct transfer *transfer, enum suspension why, bool entered);

void resume_after_gap(const struct transfer *transfer);

/* For a root that returns: continues a suspended stack that it turns out to be the top of. */
bool rejoin_stack(const struct transfer *transfer, uint64_t return_address);

/* switches.c */

/* Notes where the current stack can go on, and returns whether and how it waits. */
enum suspension prepare_switch(const struct transfer *transfer);

/* After a function that is known to switch stacks, or tasks. False if the arrival is at no stack's
 * return address. */
bool resume_switched_stack(const struct transfer *transfer, bool must_be_another);

/* After a return that fits no frame. False if no other stack fits. */
bool resume_waiting_stack(const struct transfer *transfer);

/* After the outermost handler of a task that was interrupted at `resume_ip` has ended: goes on with
 * that task or another. */
void resume_interrupted_task(const struct transfer *transfer, uint64_t resume_ip);

/* False if the scheduler's own stack is the current one already. */
bool enter_scheduler(const struct transfer *transfer);

/* False if the scheduler has not been entered, so that the task goes on on the current stack. */
bool leave_scheduler(const struct transfer *transfer);

/* For the root of an ambiguous stack that returns. False unless that shows which it continues. */
bool identify_ambiguous_stack(const struct transfer *transfer, uint64_t return_address);

/* lookahead.c */

/* Adds where the frames that are there at the arrival will return to, as far as the steps show. */
void foresee_returns(const struct transfer *transfer, struct returns *returns);

/* False if the list is full. */
bool returns_add(struct returns *returns, uint64_t ip, bool from_trap);

#endif
