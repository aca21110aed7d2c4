/* The call stacks of a replay, and the operations that the indexer recorded for them. */
#include "store/replay/state.h"

/* The indexer bounds the frames that it sees pushed and those revealed later, each by itself. */
static void stack_free(struct replay_stack *stack)
{
    vec_free(&stack->frames);
    alloc_free(stack->calls);
    *stack = (struct replay_stack){0};
}

static void free_slots(struct replay *replay)
{
    stack_free(&replay->last);
    vec_each (stack, &replay->slots)
        stack_free(stack);
    vec_free(&replay->slots);
    replay->slot = 0;
}

void stacks_clear(struct replay *replay)
{
    free_slots(replay);
    stack_free(&replay->stack);
    vec_free(&replay->read);
    map_free(&replay->loaded_depths);
}

void stacks_start_over(struct replay *replay)
{
    size_t depth = replay->stack.frames.count;
    if (depth < SHALLOW_FRAMES || replay->loaded_depths.count > 4 * depth) {
        stacks_clear(replay);
        return;
    }
    free_slots(replay);
    replay->last = replay->stack;
    replay->stack = (struct replay_stack){0};
}

bool stack_grow(struct replay *replay)
{
    struct replay_stack *stack = &replay->stack;
    if (stack->frames.count >= MAX_STORED_DEPTH)
        return replay_corrupt(replay, "has an impossibly deep stack");
    vec_reserve(&stack->frames, 1);
    stack->calls = alloc_resize(stack->calls, stack->frames.capacity, sizeof *stack->calls);
    return true;
}

/* A stack that was joined to an earlier one after a gap continues it, and that one never runs
 * again. Taking over its frames keeps many gaps in a deep stack from costing their product. */
static bool inherit_frames(struct replay *replay, uint64_t row)
{
    size_t depth = (uintptr_t)map_get(&replay->loaded_depths, row);
    for (size_t slot = replay->slots.count + 1; depth && slot--;) {
        struct replay_stack *earlier = slot ? &replay->slots.data[slot - 1] : &replay->last;
        if (earlier->frames.count < depth || earlier->frames.data[depth - 1].row != row)
            continue;
        replay->stack = (struct replay_stack){.frames = earlier->frames, .calls = earlier->calls};
        replay->stack.frames.count = depth;
        *earlier = (struct replay_stack){0};
        return true;
    }
    return false;
}

/* Reads frames from `row` outwards, as far as they cannot be inherited. */
static bool read_frames(struct replay *replay, uint64_t row)
{
    replay->read.count = 0;
    for (struct stack_reader reader = {0}; row && !inherit_frames(replay, row);) {
        struct frame_row frame;
        if (!store_stack_frame(replay->store, &reader, row, &frame, replay->error))
            return false;
        vec_push(&replay->read, frame.frame);
        row = frame.parent;
    }
    return true;
}

/* Fills a new slot, and makes it the current stack. */
bool stack_load(struct replay *replay, uint64_t row)
{
    struct replay_stack *stack = &replay->stack;
    replay->slot = replay->slots.count;
    vec_push(&replay->slots, (struct replay_stack){0});
    if (!read_frames(replay, row))
        return false;
    stack->gaps_seen = replay->gaps;
    while (replay->read.count) {
        struct frame frame = replay->read.data[--replay->read.count];
        if (stack->frames.count == stack->frames.capacity && !stack_grow(replay))
            return false;
        stack->calls[stack->frames.count] = NULL;
        stack->frames.data[stack->frames.count++] = frame;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the map's values are numbers
        map_put(&replay->loaded_depths, frame.row, (void *)stack->frames.count);
    }
    return true;
}

void stack_report_leave(struct replay *replay)
{
    const struct replay_stack *stack = &replay->stack;
    const struct frame *frame = vec_last(&stack->frames);
    struct call call = {
        .index = frame->entry_index,
        .end_index = replay->index,
        .instructions = replay->index - stack->elsewhere - frame->entry_clock,
        .ns = frame->entry_ns,
        .duration_ns = frame->entry_ns ? replay->ns - frame->entry_ns : 0,
        .thread = replay->chunk.thread,
        .function = frame->function,
        .caller = stack->frames.count > 1 ? frame[-1].function : 0,
        .kind = frame->shape.kind,
        .entered = frame->entered,
        .complete = frame->entered && stack->frames.count > stack->doubtful,
        .shortfall = stack->frames.count <= stack->gapped ? SHORTFALL_GAP : SHORTFALL_LOST_STACK,
        .continued = frame->continued,
    };
    replay->observer->leave(replay->observer->context, frame, frame->row ? NULL : &call);
}

static bool switch_stack(struct replay *replay, uint64_t slot)
{
    const struct replay_observer *observer = replay->observer;
    struct replay_stack *stack = &replay->stack;
    if (slot > replay->slots.count)
        return replay_corrupt(replay, "names an unknown stack");
    if (observer->suspend)
        observer->suspend(observer->context);
    stack->suspended_at = replay->index;
    stack->gaps_seen = replay->gaps;
    replay->slots.data[replay->slot] = *stack;
    *stack = (struct replay_stack){0};

    if (slot == replay->slots.count) {
        if (!stack_load(replay, bytes_varint(&replay->ops)))
            return false;
    } else {
        *stack = replay->slots.data[slot];
        replay->slots.data[slot] = (struct replay_stack){0};
        replay->slot = slot;
        stack->elsewhere += replay->index - stack->suspended_at;
        if (stack->gaps_seen != replay->gaps)
            stack->doubtful = stack->gapped = stack->frames.count;
    }
    if (observer->resume)
        observer->resume(observer->context);
    return true;
}

static bool apply_op(struct replay *replay, uint64_t op)
{
    struct bytes *ops = &replay->ops;
    switch (op) {
    case OP_POP: {
        uint64_t count = bytes_varint(ops);
        if (count > replay->stack.frames.count)
            return replay_corrupt(replay, "pops an empty stack");
        while (count--)
            stack_pop(replay);
        return true;
    }
    case OP_PUSH: {
        struct frame frame = {0};
        frame_set_flags(&frame, bytes_varint(ops));
        frame.function = (uint32_t)bytes_varint(ops);
        frame.return_address = bytes_varint(ops) - 1;
        return store_function(replay->store, frame.function, replay->error) &&
               stack_push(replay, frame, NULL);
    }
    case OP_SWITCH:
        return switch_stack(replay, bytes_varint(ops));
    case OP_DOUBT:
        replay->stack.doubtful = replay->stack.frames.count;
        return true;
    case OP_IN_GAP:
        replay->lost = bytes_varint(&replay->ops);
        return true;
    case OP_WAITING:
        pause_set_waiting(replay, bytes_varint(ops));
        return true;
    case OP_UNMATCHED: {
        struct event event = {
            replay->index, replay->tsc, bytes_varint(ops), UNKNOWN, EVENT_UNMATCHED_RETURN, 0};
        if (replay->observer->event)
            replay->observer->event(replay->observer->context, &event);
        return true;
    }
    default:
        return replay_corrupt(replay, "has an unknown stack operation");
    }
}

bool stack_apply_ops(struct replay *replay)
{
    for (uint64_t op; (op = bytes_varint(&replay->ops)) != OP_END;)
        if (!apply_op(replay, op))
            return false;
    return !replay->ops.overrun || replay_corrupt(replay, "runs out of stack operations");
}

bool replay_switches_stacks(const struct replay *replay)
{
    static const uint8_t operands[] = {
        [OP_POP] = 1, [OP_PUSH] = 3, [OP_UNMATCHED] = 1, [OP_IN_GAP] = 1, [OP_WAITING] = 1};
    for (struct bytes ops = replay->ops; bytes_left(&ops) && !ops.overrun;) {
        uint64_t op = bytes_varint(&ops);
        if (op == OP_SWITCH || op >= COUNT_OF(operands))
            return true;
        for (unsigned i = 0; i < operands[op]; i++)
            bytes_varint(&ops);
    }
    return false;
}
