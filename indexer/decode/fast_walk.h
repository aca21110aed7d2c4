/* The steps of a fused loop, which parses packets, walks the graph, codes the path and counts calls
 * at once, with its state in registers. As separate passes, each would pay for the same
 * mispredicted branches again.
 *
 * A step goes from the start of one block to the start of the next, and writes exactly what
 * walker_follow() would. Ask its `can` function first, and leave the rest to the walker. */
#ifndef INDEXER_DECODE_FAST_WALK_H
#define INDEXER_DECODE_FAST_WALK_H

#include "indexer/decode/walker_state.h"

/* For the function that has the loop. GCC otherwise deals the registers out anew for each inner
 * loop and hoists addresses onto the stack, which adds a twelfth to the instructions. */
#ifdef __clang__
#define FUSED_LOOP static
#else
#define FUSED_LOOP                                                                          \
    __attribute__((noinline,                                                                \
                   optimize("ira-region=one", "no-tree-loop-im", "no-move-loop-invariants", \
                            "no-tree-pre", "no-code-hoisting"))) static
#endif

/* The parts of a walker that change at every step. */
struct fast_walk {
    struct node *node;
    struct local_frame *top;
    struct flow_writer writer;
    uint32_t index;
    uint32_t *last_move;
};

/* A time that is not written yet is the walker's to write, since a later one may still replace it.
 */
static inline bool fast_can_begin(const struct walker *walker)
{
    return walker->node && !walker->done && !walker->code_changed &&
           walker->tsc == walker->encoder.time.tsc;
}

/* After fast_end(), if the walker has not moved. */
HOT struct fast_walk fast_resume(const struct walker *walker)
{
    return (struct fast_walk){walker->node, walker->tracker.top, walker->encoder.writer,
                              walker->index, walker->last_move};
}

/* With room for this many steps. */
HOT struct fast_walk fast_begin(struct walker *walker, size_t steps)
{
    encoder_reserve(&walker->encoder, steps);
    return fast_resume(walker);
}

HOT void fast_end(struct walker *walker, const struct fast_walk *walk)
{
    walker->node = walk->node;
    walker->tracker.top = walk->top;
    walker->encoder.writer = walk->writer;
    walker->index = walk->index;
    walker->last_move = walk->last_move;
}

/* `salt` is graph_salt()'s. NULL if the address is not in the cache. */
HOT struct node *fast_find(struct walker *walker, uint64_t ip, uint64_t salt)
{
    const struct cached_address *cached = graph_cache_slot(&walker->graph, ip);
    return likely(cached->key == ip + salt) ? cached->node : NULL;
}

HOT bool fast_can_call(const struct walker *walker, const struct fast_walk *walk)
{
    return tracker_has_room(&walker->tracker, walk->top);
}

HOT void fast_call(struct walker *walker, struct fast_walk *walk, struct node *to)
{
    walk->index += walk->node->count;
    walk->top =
        tracker_call(&walker->tracker, walk->top, walk->node, to->counter, walk->index, walker->ns);
    walk->node = to;
}

HOT bool fast_can_jump(const struct walker *walker, const struct fast_walk *walk,
                       const struct node *to)
{
    return likely(to->counter == walk->node->counter) ||
           (to->takes_jumps && tracker_can_jump(&walker->tracker, walk->top)) ||
           to->counter->role == ROLE_RETURN_THUNK;
}

HOT void fast_jump(struct walker *walker, struct fast_walk *walk, struct node *to)
{
    walk->index += walk->node->count;
    if (to->counter != walk->node->counter)
        walk->top = tracker_jump(&walker->tracker, walk->top, to->counter, walk->index, walker->ns);
    walk->node = to;
}

/* Within a function. */
HOT void fast_move(struct fast_walk *walk, struct node *to)
{
    walk->index += walk->node->count;
    walk->node = to;
}

HOT bool fast_can_pass_stub(const struct walker *walker, const struct fast_walk *walk,
                            const struct node *to)
{
    return to->takes_jumps && tracker_is_at_known_stub(&walker->tracker, walk->top, to->counter);
}

HOT void fast_pass_stub(struct walker *walker, struct fast_walk *walk, struct node *to)
{
    fast_move(walk, to);
    tracker_pass_stub(&walker->tracker, walk->top, to->counter, walk->index, walker->ns);
}

/* Where the top frame returns to, or NULL. */
HOT struct node *fast_return_site(const struct fast_walk *walk)
{
    if (unlikely(!walk->top->form.pops))
        return NULL;
    struct node *to = walk->top->call->next[0];
    return likely(to && to->counter == walk->top->call->counter) ? to : NULL;
}

HOT void fast_return(struct walker *walker, struct fast_walk *walk, struct node *to)
{
    walk->index += walk->node->count;
    flow_align(&walk->writer);
    walk->top = tracker_return(&walker->tracker, walk->top, walk->index, walker->ns);
    walk->node = to;
}

/* The rest come before the step that they belong to. Every step is counted. */
HOT void fast_count(struct fast_walk *walk, unsigned way)
{
    walk->last_move = count_move(walk->node, way);
}

HOT void fast_write_outcome(struct fast_walk *walk, bool taken)
{
    walk->writer.outcomes |= (uint64_t)(taken & walk->node->outcomes) << walk->writer.outcome_count;
    walk->writer.outcome_count += walk->node->outcomes;
}

HOT void fast_write_target(struct walker *walker, struct fast_walk *walk, struct node *to)
{
    if (likely(to->number > walker->numbers_before)) {
        flow_write_target(&walk->writer, to->number - walker->numbers_before);
        return;
    }
    walker->encoder.writer = walk->writer;
    section_number_target(walker, to);
    walk->writer = walker->encoder.writer;
}

HOT bool fast_can_set_time(const struct walker *walker, uint64_t tsc)
{
    return tsc >= walker->tsc && tsc < walker->graph.view.until;
}

HOT void fast_set_time(struct walker *walker, const struct fast_walk *walk, uint64_t tsc)
{
    if (unlikely(tsc == walker->tsc))
        return;
    time_write_step(&walker->encoder.time, walk->index + walk->node->count, tsc);
    walker->tsc = tsc;
    walker->ns = walker_ns_at(walker, tsc);
}

#endif
