/* The state that the parts of replay share: graph.c finds blocks, stack.c keeps the call stacks,
 * marks.c reads the marks and times, waits.c tells which of those are waits, path.c follows the
 * path between them with runner.h and passages.h, and run.c takes turns with those two. */
#ifndef STORE_REPLAY_STATE_H
#define STORE_REPLAY_STATE_H

#include "store/compress.h"
#include "store/replay.h"

/* A region, with the nodes met in it. */
struct replay_area {
    struct region region;
    struct map nodes;    /* by address and ISA */
    uint64_t place_bias; /* from an address to its place in a digest */
};

struct replay_node {
    /* By outcome: the successor, if it is known and leaves the stack alone. */
    struct replay_node *quick[2];
    uint8_t count, outcomes; /* instructions; outcomes read, 0 or 1 */
    uint8_t flow;            /* a direct branch out of its region counts as indirect */
    uint8_t effect, role;
    bool is_watched; /* it then has no quick successor */
    uint32_t function;
    struct replay_node *next[2]; /* at the next address, and at the direct target */
    uint64_t end_ip;
    struct replay_area *area;
    struct placed_block placed;
};

struct replay_stack {
    vec(struct frame) frames;
    struct replay_node **calls; /* for each frame, the call that its return goes back to, or NULL */
    uint64_t elsewhere;         /* the index, less the instructions run on this stack */
    uint64_t suspended_at, gaps_seen;
    size_t doubtful; /* this many outer frames make no complete call */
    size_t gapped;   /* and this many of them because of a gap */
};

struct replay {
    struct store *store;
    struct inline_layer *layer; /* only in a view, whose base `store` is */
    struct chunk_row chunk;
    const struct replay_observer *observer;
    const struct map *watched;       /* may be NULL */
    module_numbering *number_module; /* may be NULL */
    const void *numbering_context;
    struct error *error;
    bool paused, finished;

    struct replay_node *node; /* the next to execute; NULL after a cut */
    uint64_t index;
    uint64_t tsc, ns, cpu;
    uint64_t section_tsc; /* as coded, before it is made monotonic */
    bool lost;            /* since a gap, the trace has not come back */
    uint64_t lost_ns;
    struct pause_state pause;
    uint64_t ns_before_load; /* until the chunk runs; then 0 */

    const uint8_t *flow;
    uint64_t flow_bit, flow_bits;
    struct bytes places, marks, time_places, time_steps, ops;
    enum mark mark; /* the next one */
    uint64_t mark_index;
    uint64_t time_index; /* of the next change, or UNKNOWN */
    vec(struct replay_node *) targets;
    vec(struct replay_area *) regions;

    struct replay_stack stack;
    size_t slot;                    /* of `stack`, whose item in `slots` is unused */
    vec(struct replay_stack) slots; /* the stacks that the chunk has used */
    uint64_t gaps;
    struct map loaded_depths; /* of the frames that came from rows, by row */
    struct replay_stack last; /* of the chunk before, whose rows need not be read again */
    vec(struct frame) read;   /* while a stack is loaded, innermost first */

    struct replay_step *steps; /* a ring of the last batches */
    uint32_t step_count;       /* before the current batch, with the ring's unused ends */
    struct passages *passages; /* NULL until the path runs */
    uint64_t passages_from;    /* those that start before this bit do not hold */

    struct map areas;
    struct arena nodes;
    struct compressor compressor;
    struct streams streams;
    struct buffer op_bytes, packed;
};

/* Fails, naming the chunk. */
bool replay_corrupt(struct replay *replay, const char *problem);

void graph_clear(struct replay *replay);
/* These return NULL on failure. `taken` is false for the next address. */
struct replay_node *graph_link(struct replay *replay, struct replay_node *from, bool taken);
struct replay_node *graph_new_target(struct replay *replay);

void stacks_clear(struct replay *replay);
/* The same between two chunks. */
void stacks_start_over(struct replay *replay);
bool stack_load(struct replay *replay, uint64_t row);
bool stack_grow(struct replay *replay);
void stack_report_leave(struct replay *replay);
bool stack_apply_ops(struct replay *replay);

/* Sets the time, which may be UNKNOWN, without telling the observer. */
void time_move(struct replay *replay, uint64_t tsc);
/* Tells the observer if the time since `from_ns` has been a wait. */
void report_wait(const struct replay *replay, uint64_t from_ns);
/* The path is cut after `count` instructions of the node. */
void pause_at_cut(struct replay *replay, const struct replay_node *node, unsigned count);
void pause_meets_event(struct replay *replay, enum event_kind kind);
/* With the operand of OP_WAITING. */
void pause_set_waiting(struct replay *replay, uint64_t how);
bool marks_next(struct replay *replay);
/* Applies the marks and the times that are due at the current index. */
bool marks_apply(struct replay *replay);
/* Applies all of the times and events. */
bool marks_apply_without_path(struct replay *replay);
void times_apply(struct replay *replay);
/* The same without telling the observer. Returns whether the time has changed. */
bool times_apply_silently(struct replay *replay);

/* For a new chunk. */
void path_start_over(struct replay *replay);
/* Goes from the block just executed to the next, with the effect on the stack. */
bool path_transfer(struct replay *replay);
/* Runs the blocks that end before index `stop` and the next mark, without calling `execute`. It may
 * run fewer. */
bool path_run(struct replay *replay, uint64_t stop);

static inline void passages_forget(struct replay *replay)
{
    replay->passages_from = replay->flow_bit + 1;
}

/* For a whole execution that ends before `index`. */
static inline void digest_add(struct path_digest *digest, const struct replay_node *node,
                              uint64_t index)
{
    uint64_t more =
        (node->end_ip + node->area->place_bias) * 0xff51afd7ed558ccd + index - digest->origin;
    digest->value = map_hash(digest->value ^ more);
}

enum { OUTCOMES_IN_WORD = 56 };

/* At least OUTCOMES_IN_WORD outcomes, that at `bit` in bit 0. */
static inline uint64_t peek_outcomes(const struct replay *replay, uint64_t bit)
{
    uint64_t word;
    memcpy(&word, replay->flow + MIN_OF(bit, replay->flow_bits) / 8, sizeof word);
    return word >> bit % 8;
}

static inline struct replay_node *read_target(struct replay *replay)
{
    uint64_t at = MIN_OF((replay->flow_bit + 7) / 8, replay->flow_bits / 8);
    struct bytes flow = {replay->flow + at, replay->flow + replay->flow_bits / 8, false};
    uint64_t number = bytes_varint(&flow);
    replay->flow_bit = (uint64_t)(flow.at - replay->flow) * 8;
    if (likely(number - 1 < replay->targets.count))
        return replay->targets.data[number - 1];
    if (!number && !flow.overrun)
        return graph_new_target(replay);
    replay_corrupt(replay, "names an unknown target");
    return NULL;
}

static inline bool is_observed(const struct replay *replay, uint32_t function)
{
    uint32_t only = replay->observer->only_function;
    return only == function || !only;
}

/* Sets the frame's entry to the current instruction. */
static inline bool stack_push(struct replay *replay, struct frame frame, struct replay_node *call)
{
    struct replay_stack *stack = &replay->stack;
    if (unlikely(stack->frames.count == stack->frames.capacity) && !stack_grow(replay))
        return false;
    frame.entry_index = replay->index;
    frame.entry_ns = replay->ns;
    frame.entry_clock = replay->index - stack->elsewhere;
    stack->calls[stack->frames.count] = call;
    stack->frames.data[stack->frames.count++] = frame;
    if (is_observed(replay, frame.function) && replay->observer->enter)
        replay->observer->enter(replay->observer->context, vec_last(&stack->frames));
    return true;
}

static inline void stack_pop(struct replay *replay)
{
    struct replay_stack *stack = &replay->stack;
    if (is_observed(replay, vec_last(&stack->frames)->function) && replay->observer->leave)
        stack_report_leave(replay);
    stack->frames.count--;
    if (unlikely(stack->doubtful > stack->frames.count)) {
        stack->doubtful = stack->frames.count;
        stack->gapped = MIN_OF(stack->gapped, stack->doubtful);
    }
}

#endif
