/* Follows a chunk's path through the block graph, from one mark to the next. */
#include "store/replay/state.h"

/* One block can add a change of time, and end a call and its tail frames. */
enum { STEPS_IN_A_BATCH = 512, MOST_STEPS_OF_A_BLOCK = 2 + MAX_TAIL_CHAIN };

static inline struct replay_node *successor(struct replay *replay, struct replay_node *from,
                                            bool taken)
{
    return likely(from->next[taken]) ? from->next[taken] : graph_link(replay, from, taken);
}

static inline bool follow_return(struct replay *replay)
{
    struct replay_stack *stack = &replay->stack;
    struct replay_node *call = stack->calls[stack->frames.count - 1];
    size_t frames = vec_last(&stack->frames)->shape.tails + 1U;
    if (unlikely(!call || frames >= stack->frames.count))
        return replay_corrupt(replay, "returns from no call");
    replay->flow_bit = (replay->flow_bit + 7) & ~UINT64_C(7);
    while (frames--)
        stack_pop(replay);
    return (replay->node = successor(replay, call, false));
}

static inline bool follow_jump(struct replay *replay, const struct replay_node *from,
                               const struct replay_node *to)
{
    struct replay_stack *stack = &replay->stack;
    const struct frame *top = vec_last(&stack->frames);
    struct replay_node *call = stack->calls[stack->frames.count - 1];
    struct frame frame = {.return_address = UNKNOWN,
                          .function = to->function,
                          .shape = shape_after_jump(top->shape, from->role, to->role),
                          .entered = true};
    if (jump_replaces(top->shape)) {
        frame.return_address = top->return_address;
        stack_pop(replay);
    }
    return stack_push(replay, frame, call);
}

static inline bool is_taken(const struct replay_node *node, uint64_t outcomes)
{
    return node->outcomes ? outcomes & 1 : node->flow != FLOW_NEXT;
}

/* `to` is NULL for a return. */
HOT bool change_stack(struct replay *replay, struct replay_node *from, bool taken,
                      struct replay_node *to)
{
    if (!to)
        return follow_return(replay);
    replay->node = to;
    if (taken && from->effect == EFFECT_CALL)
        return stack_push(replay,
                          (struct frame){.return_address = from->end_ip,
                                         .function = to->function,
                                         .shape = shape_after_call(to->role),
                                         .entered = true},
                          from);
    return to->function == from->function || to->role == ROLE_RETURN_THUNK ||
           follow_jump(replay, from, to);
}

HOT bool transfer(struct replay *replay)
{
    struct replay_node *from = replay->node;
    bool taken = is_taken(from, peek_outcomes(replay, replay->flow_bit));
    replay->flow_bit += from->outcomes;
    if (taken && from->flow == FLOW_RETURN)
        return change_stack(replay, from, true, NULL);
    struct replay_node *to =
        taken && from->flow == FLOW_INDIRECT ? read_target(replay) : successor(replay, from, taken);
    return to && change_stack(replay, from, taken, to);
}

bool path_transfer(struct replay *replay)
{
    return transfer(replay);
}

/* The part of a replay that changes with every block, kept in registers. */
struct position {
    struct replay_node *node;
    uint64_t index, flow_bit;
};

/* Follows the transfers that leave the stack alone. */
HOT void run_in_function(const struct replay *replay, struct position *at, uint64_t limit)
{
    uint64_t outcomes = peek_outcomes(replay, at->flow_bit);
    uint64_t last_bit = at->flow_bit + OUTCOMES_IN_WORD;
    for (struct replay_node *to; (to = at->node->quick[outcomes & 1]) &&
                                 at->index + at->node->count < limit && at->flow_bit < last_bit;
         at->node = to) {
        at->index += at->node->count;
        outcomes >>= at->node->outcomes;
        at->flow_bit += at->node->outcomes;
    }
}

HOT void save_position(struct replay *replay, struct position at)
{
    replay->node = at.node;
    replay->index = at.index;
    replay->flow_bit = at.flow_bit;
}

/* For an observer that hears of every call. That of a view asks for `execute` at some. */
static bool run_observed(struct replay *replay, uint64_t limit)
{
    while (!replay->paused && !replay->observer->execute) {
        struct position at = {replay->node, replay->index, replay->flow_bit};
        run_in_function(replay, &at, limit);
        save_position(replay, at);
        if (at.index + at.node->count >= limit)
            break;
        replay->index += at.node->count;
        if (!transfer(replay))
            return false;
    }
    return true;
}

/* Makes the changes of stack that need no callback. Each function returns false, with nothing
 * changed, for one that does. */
struct runner {
    struct replay *replay;
    struct position at;
    const uint8_t *flow;
    uint64_t flow_bits;
    struct frame *top, *floor; /* only frames above `floor` may be left */
    struct replay_node **call; /* of `top` */
    struct replay_step *step;  /* the next */
    uint32_t observed;         /* a function, or 0 */
    bool batches;              /* a constant */
};

HOT void record_leave(struct runner *runner, const struct frame *frame)
{
    if (runner->batches)
        *runner->step++ = (struct replay_step){frame->shape.forwards ? BATCH_STUB : BATCH_LEAVE,
                                               frame->shape.kind,
                                               frame->function,
                                               runner->at.index,
                                               runner->replay->ns,
                                               frame->entry_index,
                                               frame->entry_ns};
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

HOT void pass_time(struct runner *runner)
{
    struct replay *replay = runner->replay;
    replay->index = runner->at.index;
    if (times_apply_silently(replay) && runner->batches)
        *runner->step++ = (struct replay_step){BATCH_TIME, .index = replay->index, replay->ns};
}

HOT struct runner start_runner(struct replay *replay, bool batches)
{
    const struct replay_observer *observer = replay->observer;
    const struct replay_stack *stack = &replay->stack;
    size_t top = stack->frames.count - 1;
    size_t floor = batches ? top : MAX_OF(stack->doubtful, 1) - 1;
    return (struct runner){replay,
                           {replay->node, replay->index, replay->flow_bit},
                           replay->flow,
                           replay->flow_bits,
                           stack->frames.data + top,
                           stack->frames.data + floor,
                           stack->calls + top,
                           replay->steps,
                           observer->only_function,
                           batches};
}

HOT void stop_runner(const struct runner *runner, uint64_t first)
{
    struct replay *replay = runner->replay;
    const struct frame *frames = replay->stack.frames.data;
    save_position(replay, runner->at);
    replay->stack.frames.count = (size_t)(runner->top - frames) + 1;
    if (runner->batches && first < runner->at.index)
        replay->observer->batch(
            replay->observer->context,
            &(struct replay_batch){first, runner->at.index, (size_t)(runner->floor - frames) + 1,
                                   replay->steps, (size_t)(runner->step - replay->steps)});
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
    return runner->batches && runner->step >= runner->replay->steps + STEPS_IN_A_BATCH;
}

/* Runs until a block reaches `end`, the batch is full, or a change of stack needs a callback, which
 * it then makes. Returns 0 in the first case, and -1 on failure. */
HOT int run_unobserved(struct replay *replay, uint64_t end, bool batches,
                       struct path_digest *digest)
{
    struct runner runner = start_runner(replay, batches);
    struct position *at = &runner.at;
    uint64_t first = at->index, limit = MIN_OF(end, replay->time_index);
    for (;;) {
        struct replay_node *from = at->node, *to = NULL;
        at->index += from->count;
        if (unlikely(at->index >= limit)) {
            bool ends = at->index >= end;
            if (ends || is_full(&runner)) {
                at->index -= from->count;
                stop_runner(&runner, first);
                return !ends;
            }
            pass_time(&runner);
            limit = MIN_OF(end, replay->time_index);
        }
        if (digest)
            digest_add(digest, from, at->index);
        bool taken, done;
        if ((at->node = quick_successor(&runner, from, &taken)))
            continue;
        if (!batches && unlikely(from->is_watched) && replay->observer->watched)
            replay->observer->watched(replay->observer->context, &from->placed,
                                      at->index - from->count, from->count);
        if (taken && from->flow == FLOW_RETURN) {
            done = try_return(&runner);
        } else {
            to = taken && from->flow == FLOW_INDIRECT ? next_target(&runner)
                                                      : successor(replay, from, taken);
            if (unlikely(!(at->node = to)))
                return -1;
            done = taken && from->effect == EFFECT_CALL
                       ? try_call(&runner, from, to)
                       : to->function == from->function || to->role == ROLE_RETURN_THUNK ||
                             try_jump(&runner, from, to);
        }
        if (unlikely(!done || is_full(&runner))) {
            stop_runner(&runner, first);
            return done || change_stack(replay, from, taken, to) ? 1 : -1;
        }
    }
}

__attribute__((noinline)) static int run_batch(struct replay *replay, uint64_t end)
{
    if (!replay->steps)
        replay->steps =
            alloc_zeroed(STEPS_IN_A_BATCH + MOST_STEPS_OF_A_BLOCK, sizeof *replay->steps);
    return run_unobserved(replay, end, true, NULL);
}

__attribute__((noinline)) static int run_silently(struct replay *replay, uint64_t end)
{
    return run_unobserved(replay, end, false, NULL);
}

__attribute__((noinline)) static int run_digesting(struct replay *replay, uint64_t end)
{
    struct path_digest digest = *replay->observer->digest; /* a copy stays in registers */
    int more = run_unobserved(replay, end, false, &digest);
    *replay->observer->digest = digest;
    return more;
}

bool path_run(struct replay *replay, uint64_t stop)
{
    const struct replay_observer *observer = replay->observer;
    uint64_t end = MIN_OF(stop, replay->mark_index);
    /* Within a batch, time is known from the start, and none of it is a gap's. */
    bool batches = observer->batch && !replay->lost && (replay->ns || !observer->time);
    if (!batches) {
        if (observer->execute)
            return true;
        if (observer->time)
            end = MIN_OF(end, replay->time_index);
        if ((observer->enter || observer->leave) && !observer->only_function)
            return run_observed(replay, MIN_OF(end, replay->time_index));
    }
    int more = 1;
    while (more > 0 && !replay->paused)
        more = batches            ? run_batch(replay, end)
               : observer->digest ? run_digesting(replay, end)
                                  : run_silently(replay, end);
    return more >= 0;
}
