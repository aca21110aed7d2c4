/* Follows a chunk's path through the block graph, from one mark to the next. */
#include "store/replay/passages.h"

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

HOT void report_watched(const struct runner *runner, const struct replay_node *node)
{
    const struct replay_observer *observer = runner->replay->observer;
    if (observer->watched)
        observer->watched(observer->context, &node->placed, runner->at.index - node->count,
                          node->count);
}

/* Goes on from a block that has no quick successor. Returns 0 if the change of stack needs a
 * callback, with the runner at the successor or, for a return, nowhere; and -1 on failure. */
HOT int try_transfer(struct runner *runner, struct skipper *skipper, struct replay_node *from,
                     bool taken)
{
    struct replay *replay = runner->replay;
    uint64_t flow_bit = runner->at.flow_bit;
    if (!runner->batches && unlikely(from->is_watched)) {
        leave_passage(skipper, runner, from, flow_bit, false);
        interrupt_passages(skipper, runner);
        report_watched(runner, from);
    }
    if (taken && from->flow == FLOW_RETURN) {
        leave_passage(skipper, runner, from, flow_bit, true);
        return try_return(runner);
    }
    struct replay_node *to;
    if (taken && from->flow == FLOW_INDIRECT) {
        size_t known = replay->targets.count;
        to = next_target(runner);
        if (unlikely(replay->targets.count != known)) /* the same bits will lead elsewhere */
            drop_open_passages(skipper);
    } else {
        to = successor(replay, from, taken);
    }
    if (unlikely(!(runner->at.node = to)))
        return -1;
    bool calls = taken && from->effect == EFFECT_CALL;
    if (!calls && (to->function == from->function || to->role == ROLE_RETURN_THUNK))
        return 1;
    leave_passage(skipper, runner, from, flow_bit, !calls);
    return calls ? try_call(runner, from, to) : try_jump(runner, from, to);
}

/* Runs until a block reaches `end`, the batch is full, or a change of stack needs a callback, which
 * it then makes. Returns 0 in the first case, and -1 on failure. */
HOT int run_unobserved(struct replay *replay, uint64_t end, bool batches,
                       struct path_digest *digest)
{
    struct runner runner = start_runner(replay, batches);
    struct skipper skipper = start_skipper(&runner);
    struct position *at = &runner.at;
    uint64_t first = at->index, limit = MIN_OF(end, replay->time_index);
    for (;;) {
        struct replay_node *from = at->node;
        at->index += from->count;
        if (unlikely(at->index >= limit)) {
            bool ends = at->index >= end;
            if (ends || is_full(&runner)) {
                at->index -= from->count;
                stop_runner(&runner, first);
                return !ends;
            }
            pass_time(&runner, at->index);
            limit = MIN_OF(end, replay->time_index);
        }
        if (digest)
            digest_add(digest, from, at->index);
        bool taken;
        if ((at->node = quick_successor(&runner, from, &taken)))
            continue;
        int done = try_transfer(&runner, &skipper, from, taken);
        if (unlikely(done < 0))
            return -1;
        if (unlikely(!done || is_full(&runner))) {
            if (!batches)
                interrupt_passages(&skipper, &runner);
            stop_runner(&runner, first);
            return done || change_stack(replay, from, taken, at->node) ? 1 : -1;
        }
        if (digest || !skipper.searches) /* a digest takes in every block */
            continue;
        skip_passages(&skipper, &runner, end);
        if (at->index >= limit) {
            pass_time(&runner, at->index);
            limit = MIN_OF(end, replay->time_index);
        }
    }
}

__attribute__((noinline)) static int run_batch(struct replay *replay, uint64_t end)
{
    if (!replay->steps)
        replay->steps = alloc_zeroed(STEPS_IN_RING, sizeof *replay->steps);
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

void path_start_over(struct replay *replay)
{
    replay->passages_from = 0;
    if (replay->passages)
        passages_start_over(replay->passages);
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
