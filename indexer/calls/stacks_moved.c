/* A stack that goes on in another thread, as a goroutine's does, or that is recognised only some
 * time after it has gone on. Either way it has new frames, which continue the calls without
 * entering them, and each call's first row gets the sum. */
#include "indexer/calls/stacks.h"

static struct moved_call call_so_far(const struct stacks *owner, const struct stack *stack,
                                     size_t depth)
{
    const struct open_frame *open = &stack->frames.data[depth];
    struct moved_call part = {stack_describe(owner, stack, open), open->stretch};
    if (depth >= stack->moved.count)
        return part;
    struct moved_call whole = stack->moved.data[depth];
    whole.row.call.instructions += part.row.call.instructions;
    return whole;
}

static struct frame continuation_of(const struct open_frame *open)
{
    struct frame frame = open->frame;
    frame.entered = false;
    frame.continued = true;
    return frame;
}

/* The current stack now has the other's outermost frames, whose calls are `calls`. */
static void inherit(struct stacks *stacks, struct stacks *owner, struct stack *other,
                    const struct moved_call *calls, bool in_doubt)
{
    struct stack *stack = stacks->current;
    size_t depth = stack->frames.count;
    for (size_t i = 0; i < depth; i++) {
        stack->frames.data[i].resume_ip = other->frames.data[i].resume_ip;
        stack->frames.data[i].restores = other->frames.data[i].restores;
        vec_push(&stack->moved, calls[i]);
    }
    struct stack_state *state = &stack->state;
    bool gap = other->state.gaps_seen != owner->thread.gaps;
    state->doubtful = gap || in_doubt ? depth : MIN_OF(other->state.doubtful, depth);
    state->gapped = gap ? depth : MIN_OF(other->state.gapped, depth);
    state->origin = other->state.origin == ORIGIN_AMBIGUOUS ? ORIGIN_AMBIGUOUS : ORIGIN_MOVED;
    state->ambiguity = other->state.ambiguity;
    state->ambiguity.instructions_elsewhere += other->state.clock.instructions;
    stack->ended_roots.count = 0;
    vec_each (root, &other->ended_roots)
        vec_push(&stack->ended_roots, *root);
    stacks_hand_away(owner, other);
}

/* The caller frees. */
static struct moved_call *calls_so_far(struct stacks *owner, struct stack *stack)
{
    stacks_give_rows(owner, stack);
    struct moved_call *calls = alloc_zeroed(stack->frames.count, sizeof *calls);
    for (size_t depth = 0; depth < stack->frames.count; depth++)
        calls[depth] = call_so_far(owner, stack, depth);
    return calls;
}

void stacks_move(struct stacks *stacks, struct stacks *owner, struct stack *stack)
{
    struct moved_call *calls = calls_so_far(owner, stack);
    vec_each (open, &stack->frames) {
        struct frame frame = continuation_of(open);
        if (open == stack->frames.data)
            stacks_switch(stacks, SUSPENDED_BY_SWITCH, NULL, &frame);
        else
            stacks_push(stacks, frame);
    }
    inherit(stacks, owner, stack, calls, false);
    free(calls);
}

static void put_continuations_under(struct stacks *stacks, const struct stack *other, size_t depth,
                                    uint64_t return_address)
{
    struct frame *frames = alloc_zeroed(depth, sizeof *frames);
    for (size_t i = 0; i < depth; i++) {
        frames[i] = continuation_of(&other->frames.data[i]);
        frames[i].entry_index = stacks->current->state.first_index;
        frames[i].entry_ns = stacks->current->state.first_ns;
        frames[i].row = next_frame_id(&stacks->summary->frame_ids, i, &frames[i]);
    }
    stacks_put_under(stacks, frames, depth, return_address);
    free(frames);
}

/* The roots that have returned meanwhile were the ends of the other stack's innermost calls. */
void stacks_identify(struct stacks *stacks, const struct identity *identity,
                     uint64_t return_address)
{
    struct stack *part = stacks->current, *other = identity->stack;
    const struct ambiguity ambiguity = part->state.ambiguity;
    __typeof__(part->ended_roots) roots = part->ended_roots;
    memset(&part->ended_roots, 0, sizeof roots);
    struct moved_call *calls = calls_so_far(identity->owner, other);
    size_t count = other->frames.count, depth = identity->depths[roots.count + 1];
    bool unbroken = identity->is_certain && !ambiguity.in_doubt && !part->state.doubtful &&
                    other->state.gaps_seen == identity->owner->thread.gaps;
    size_t doubtful = unbroken ? other->state.doubtful : count;
    if (identity->owner == stacks) {
        stacks_rejoin(stacks, other, depth, return_address, unbroken);
    } else {
        put_continuations_under(stacks, other, depth, return_address);
        inherit(stacks, identity->owner, other, calls, !unbroken);
    }
    vec_push(&roots, stacks->last_root);

    struct call end = {.ns = ambiguity.first_ns};
    for (size_t i = 0; i <= roots.count; i++) {
        if (i) {
            struct frame_row *row = &roots.data[i - 1].row;
            row->frame.continued = true;
            write_frame(stacks->summary->writer, row);
            end = row->call;
            end.instructions = roots.data[i - 1].instructions;
        }
        end.shortfall = SHORTFALL_LOST_STACK;
        for (; count > identity->depths[i]; count--)
            stacks_end_moved_call(stacks, &calls[count - 1], &end, count > doubtful);
    }
    vec_free(&roots);
    free(calls);
}
