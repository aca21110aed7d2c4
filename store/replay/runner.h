/* The steps of replay's inner loop, which keeps its state in registers and calls no observer. */
#ifndef STORE_REPLAY_RUNNER_H
#define STORE_REPLAY_RUNNER_H

#include "store/replay/state.h"

enum {
    STEPS_IN_A_BATCH = 512,
    /* One block can add a change of time, and end a call and its tail frames. */
    MOST_STEPS_OF_A_BLOCK = 2 + MAX_TAIL_CHAIN,
    MOST_STEPS_OF_A_PASSAGE = 1536,
    MOST_STEPS_OF_A_BATCH = STEPS_IN_A_BATCH + MOST_STEPS_OF_A_BLOCK + MOST_STEPS_OF_A_PASSAGE,
    /* Batches follow each other in a ring, where passages find their earlier steps. */
    STEPS_IN_RING = 1 << 13,
};

/* The part of a replay that changes with every block, kept in registers. */
struct position {
    struct replay_node *node;
    uint64_t index, flow_bit;
};

HOT void save_position(struct replay *replay, struct position at)
{
    replay->node = at.node;
    replay->index = at.index;
    replay->flow_bit = at.flow_bit;
}

/* Makes the changes of stack that need no callback. Each function returns false, with nothing
 * changed, for one that does. */
struct runner {
    struct replay *replay;
    struct position at;
    const uint8_t *flow;
    uint64_t flow_bits;
    struct frame *top, *floor;             /* only frames above `floor` may be left */
    struct replay_node **call;             /* of `top` */
    struct replay_step *first_step, *step; /* of the batch; `step` is the next */
    uint32_t observed;                     /* a function, or 0 */
    bool batches;                          /* a constant */
};

HOT void record_leave(struct runner *runner, const struct frame *frame)
{
    if (runner->batches)
        *runner->step++ = (struct replay_step){runner->at.index,
                                               frame->entry_index,
                                               runner->replay->ns,
                                               frame->entry_ns,
                                               frame->shape.forwards ? BATCH_STUB : BATCH_LEAVE,
                                               frame->shape.kind,
                                               frame->function};
}

HOT void fill_top(struct runner *runner, const struct replay_node *to, struct frame_shape shape,
                  uint64_t return_address)
{
    const struct replay *replay = runner->replay;
    uint64_t index = runner->at.index, ns = replay->ns;
    uint32_t function = to->function;
    *runner->top = (struct frame){
        return_address, index,          ns, index - replay->stack.elsewhere, .function = function,
        shape,          .entered = true};
    if (runner->batches) {
        struct replay_step *step = runner->step;
        step->kind = BATCH_ENTER;
        step->frame_kind = shape.kind;
        step->function = function;
        step->index = index;
        step->ns = ns;
        runner->step += !shape.forwards;
    }
}

HOT bool may_push(const struct runner *runner, const struct replay_node *to)
{
    const struct replay_stack *stack = &runner->replay->stack;
    return runner->top + 1 < stack->frames.data + stack->frames.capacity &&
           (runner->batches ? !runner->top->shape.forwards : to->function != runner->observed);
}

HOT bool try_call(struct runner *runner, struct replay_node *from, const struct replay_node *to)
{
    if (unlikely(!may_push(runner, to)))
        return false;
    runner->top++;
    *++runner->call = from;
    fill_top(runner, to, shape_after_call(to->role), from->end_ip);
    return true;
}

HOT bool try_jump(struct runner *runner, const struct replay_node *from,
                  const struct replay_node *to)
{
    const struct frame *top = runner->top;
    if (unlikely(from->role == ROLE_LAZY_BINDER))
        return false;
    struct frame_shape shape = shape_after_jump(top->shape, ROLE_PLAIN, to->role);
    if (jump_replaces(top->shape)) {
        if (unlikely(top <= runner->floor) ||
            (!runner->batches &&
             (top->function == runner->observed || to->function == runner->observed)))
            return false;
        record_leave(runner, top);
        fill_top(runner, to, shape, top->return_address);
        return true;
    }
    if (unlikely(!may_push(runner, to)))
        return false;
    runner->top++;
    runner->call++;
    runner->call[0] = runner->call[-1];
    fill_top(runner, to, shape, UNKNOWN);
    return true;
}

HOT bool try_return(struct runner *runner)
{
    const struct replay_node *call = *runner->call;
    struct frame *top = runner->top;
    if (unlikely(!call || !call->next[0] || top <= runner->floor))
        return false;
    size_t tails = top->shape.tails;
    if (unlikely(tails)) {
        if (tails >= (size_t)(top - runner->floor))
            return false;
        for (size_t i = 0; !runner->batches && i <= tails; i++)
            if ((top - i)->function == runner->observed)
                return false;
        for (runner->call -= tails; tails--; top--)
            record_leave(runner, top);
    } else if (!runner->batches && unlikely(top->function == runner->observed)) {
        return false;
    }
    record_leave(runner, top);
    runner->top = top - 1;
    runner->call--;
    runner->at.flow_bit = (runner->at.flow_bit + 7) & ~UINT64_C(7);
    runner->at.node = call->next[0];
    return true;
}

HOT struct replay_node *next_target(struct runner *runner)
{
    struct replay *replay = runner->replay;
    replay->flow_bit = runner->at.flow_bit;
    struct replay_node *to = read_target(replay);
    runner->at.flow_bit = replay->flow_bit;
    return to;
}

HOT void pass_time(struct runner *runner, uint64_t index)
{
    struct replay *replay = runner->replay;
    replay->index = index;
    if (times_apply_silently(replay) && runner->batches)
        *runner->step++ = (struct replay_step){index, .ns = replay->ns, .kind = BATCH_TIME};
}

HOT struct runner start_runner(struct replay *replay, bool batches)
{
    const struct replay_observer *observer = replay->observer;
    const struct replay_stack *stack = &replay->stack;
    size_t top = stack->frames.count - 1;
    size_t floor = batches ? top : MAX_OF(stack->doubtful, 1) - 1;
    struct replay_step *step = batches ? replay->steps + replay->step_count % STEPS_IN_RING : NULL;
    return (struct runner){replay,
                           {replay->node, replay->index, replay->flow_bit},
                           replay->flow,
                           replay->flow_bits,
                           stack->frames.data + top,
                           stack->frames.data + floor,
                           stack->calls + top,
                           step,
                           step,
                           observer->only_function,
                           batches};
}

HOT uint32_t step_number(const struct runner *runner)
{
    return runner->batches
               ? runner->replay->step_count + (uint32_t)(runner->step - runner->first_step)
               : 0;
}

HOT void stop_runner(const struct runner *runner, uint64_t first)
{
    struct replay *replay = runner->replay;
    const struct frame *frames = replay->stack.frames.data;
    save_position(replay, runner->at);
    replay->stack.frames.count = (size_t)(runner->top - frames) + 1;
    if (!runner->batches || first == runner->at.index)
        return;
    replay->step_count = step_number(runner);
    if (runner->step >= replay->steps + STEPS_IN_RING - MOST_STEPS_OF_A_BATCH)
        replay->step_count = (replay->step_count | (STEPS_IN_RING - 1)) + 1;
    replay->observer->batch(
        replay->observer->context,
        &(struct replay_batch){first, runner->at.index, (size_t)(runner->floor - frames) + 1,
                               runner->first_step, (size_t)(runner->step - runner->first_step)});
}

/* The next block, if it leaves the stack alone. Branching on the outcome is faster than a lookup by
 * it: the processor learns the traced program's habits, and runs ahead of the loads. */
HOT struct replay_node *quick_successor(struct runner *runner, const struct replay_node *from,
                                        bool *taken)
{
    if (!from->outcomes) {
        *taken = from->flow != FLOW_NEXT;
        return from->quick[0];
    }
    uint64_t bit = runner->at.flow_bit++;
    if (likely(bit < runner->flow_bits) && runner->flow[bit / 8] >> bit % 8 & 1) {
        *taken = true;
        return from->quick[1];
    }
    *taken = false;
    return from->quick[0];
}

HOT bool is_full(const struct runner *runner)
{
    return runner->batches && runner->step >= runner->first_step + STEPS_IN_A_BATCH;
}

#endif
