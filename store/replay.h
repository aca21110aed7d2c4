/* Replays one chunk: its executions of blocks, times, events and call stack.
 *
 * An execution is the first `count` instructions of a block, usually all of them. Time, events and
 * the stack change only between executions. Calls come from two places, never both: those that
 * open and close in one chunk are reported by `leave`, and the rest are rows of the frames table.
 */
#ifndef STORE_REPLAY_H
#define STORE_REPLAY_H

#include "store/frames.h"
#include "store/waits.h"

/* A block at an address. It lives until the replay's next load. */
struct placed_block {
    uint64_t ip;
    const struct block *block;
    uint32_t module;
    const struct region *region; /* NULL if it does not come from a replay */
};

struct call_stack {
    const struct frame *frames; /* outermost first; frames that later returns reveal included */
    size_t depth;
};

/* A call that begins or ends, or a change of time, before instruction `index`. */
struct replay_step {
    uint64_t index, entry_index; /* the entry is that of a frame that is left */
    uint64_t ns, entry_ns;
    enum {
        BATCH_ENTER,
        BATCH_LEAVE,
        BATCH_STUB, /* leaves a stub's frame, whose entry is no step */
        BATCH_TIME,
    } kind : 8;
    uint8_t frame_kind; /* unless it is BATCH_TIME */
    uint32_t function;  /* unless it is BATCH_TIME */
};

/* Executions with nothing irregular between them: no event, no gap, no change of stack, and no call
 * from a stub. Every frame that is left was entered in the same batch, and is a complete call.
 * Every frame that is entered runs an instruction, if only after the batch. */
struct replay_batch {
    uint64_t first, end; /* the instructions; never none */
    size_t depth;        /* of the stack at `first` */
    const struct replay_step *steps;
    size_t count;
};

/* A hash of where each whole execution ends, in the code and in the trace. It is equal for equal
 * paths, whatever their addresses and wherever untraced interrupts cut them. */
struct path_digest {
    uint64_t origin; /* indexes count from here */
    uint64_t value;
};

/* Any callback may be NULL; leaving `execute` out is much faster. Callbacks may use the
 * replay_ accessors, and replay_pause(). */
struct replay_observer {
    void *context;
    void (*execute)(void *context, const struct placed_block *at, uint64_t index, unsigned count);
    void (*event)(void *context, const struct event *event);
    /* After the frame is pushed. */
    void (*enter)(void *context, const struct frame *frame);
    /* Before the frame is popped. `call` is NULL if the frame has a row, which describes it. */
    void (*leave)(void *context, const struct frame *frame, const struct call *call);
    /* Around a change to another stack, after a gap or by a stack switch. The frames of the old
     * one are not left: they may come back. At a thread's start the old stack is empty. */
    void (*suspend)(void *context);
    void (*resume)(void *context);
    /* The time has changed, from instruction `index` on. */
    void (*time)(void *context, uint64_t index, uint64_t tsc);
    /* Execution has come to a block, and marks come before it runs, if it does. */
    void (*reach)(void *context, const struct placed_block *at);
    /* If not 0, `enter` and `leave` are called for this function only. */
    uint32_t only_function;
    /* Takes the place of `execute`, `enter`, `leave` and `time` for most of a chunk, and is several
     * times as fast. It comes after the batch's last step. Not with `only_function`. */
    void (*batch)(void *context, const struct replay_batch *batch);
    /* As `execute`, for the blocks of replay_watch() alone, and at nearly no cost. It goes with no
     * other callback, and cannot use the accessors. */
    void (*watched)(void *context, const struct placed_block *at, uint64_t index, unsigned count);
    /* Time outside a gap has passed in the kernel or switched out. A wait from before a chunk is
     * seen if the replay has run to it from the last instruction's chunk. */
    void (*wait)(void *context, const struct wait *wait);
    /* May be NULL. Added to at little cost, if there is no callback but `event`. Not in a view. */
    struct path_digest *digest;
};

struct replay;

struct replay *replay_create(struct store *store);
void replay_destroy(struct replay *replay);

/* Before the first load. In a digest, a place is its offset plus this number for its module. */
typedef uint64_t module_numbering(const void *context, uint32_t module);
void replay_number_modules(struct replay *replay, module_numbering *number, const void *context);

/* Before a load. `blocks` has the addresses of blocks as its keys, and must last. Not in a view. */
void replay_watch(struct replay *replay, const struct map *blocks);

/* Checks and unpacks a chunk, and sets the stack to its opening stack. */
bool replay_load(struct replay *replay, const struct chunk_row *chunk, struct error *error);

/* Goes on until the next execution is the one that holds instruction `index`: the stack and time
 * are then that instruction's. Past the chunk's last instruction (pass UNKNOWN), it goes to the
 * chunk's end. `observer` may be NULL. */
bool replay_run(struct replay *replay, uint64_t index, const struct replay_observer *observer,
                struct error *error);

/* Instead of those two, and many times as fast: reports a chunk's times and the events that are no
 * stack operation, without following its path. The other callbacks are not called. */
bool replay_times(struct replay *replay, const struct chunk_row *chunk,
                  const struct replay_observer *observer, struct error *error);

/* Makes replay_run() return before the next execution; calling it again goes on from there. */
void replay_pause(struct replay *replay);

bool replay_finished(const struct replay *replay);

/* The index of the next instruction to execute. */
uint64_t replay_index(const struct replay *replay);
/* Of the first in its execution. The two differ only in a view (store/inlined/view.h), whose frames
 * also change inside an execution, after `execute` has been called for it. */
uint64_t replay_execution_index(const struct replay *replay);

/* The current time; UNKNOWN if there is none. */
uint64_t replay_tsc(const struct replay *replay);

/* From a gap until execution next arrives somewhere. */
bool replay_in_gap(const struct replay *replay);

/* The time that has passed in gaps, over the consecutive chunks that were loaded last. */
uint64_t replay_lost_ns(const struct replay *replay);

/* Whether it would be a wait if time passed from here until `ns`. */
bool replay_wait_until(const struct replay *replay, uint64_t ns, struct wait *wait);
/* The CPU that the thread is on, or UNKNOWN. */
uint64_t replay_cpu(const struct replay *replay);

/* `frames` is never NULL in the result, so that an empty stack has an end too. */
static inline struct call_stack call_stack_of(const struct frame *frames, size_t depth)
{
    static const struct frame none;
    return (struct call_stack){frames ? frames : &none, depth};
}

/* Valid until the replay goes on. */
struct call_stack replay_stack(const struct replay *replay);

/* Just after a load: whether the chunk uses more than its opening stack. */
bool replay_switches_stacks(const struct replay *replay);

/* Numbers the chunk's stacks from 0, in the order of their first use. */
size_t replay_slot(const struct replay *replay);

/* How the current execution ends; for the `execute` callback. */
struct replay_exit {
    bool marked; /* marks follow it */
    bool cut;    /* it leads nowhere */
    bool taken;  /* unless it is cut */
};

struct replay_exit replay_exit(const struct replay *replay);

/* After replay_run() stopped short of the chunk's end: the block of the next execution. */
const struct placed_block *replay_next_block(const struct replay *replay);

#endif
