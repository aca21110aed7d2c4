/* A place in a thread that moves in both directions. Replay only goes forward, so the cursor keeps
 * a window of executions, which grows while it keeps moving one way. */
#ifndef QUERY_ENGINE_CURSOR_H
#define QUERY_ENGINE_CURSOR_H

#include "query/engine/instruction.h"
#include "query/engine/scan.h"

/* Start with {.scan.store = store}, and set with_stacks if it is needed. */
struct cursor {
    struct scan scan;
    bool with_stacks;        /* for cursor_stack() and STEP_CALL */
    uint64_t expected_steps; /* a hint: how far it will go after a seek */

    const struct thread_row *thread; /* NULL before the first seek, and after a failure */
    uint64_t index;                  /* thread_end() is a place too: the last events are there */

    struct span window;
    uint64_t reach; /* the size that the window was given */
    vec(struct cursor_execution) executions;
    size_t current;
    vec(struct event) events;
    vec(struct cursor_frame) frames;
    vec(uint32_t) path; /* while filling: the frames that are on the stack */

    struct traced_instruction instruction;
    vec(struct frame) stack;
};

/* `index` is in the thread, or its end. `backward` says which way the cursor will go next. */
bool cursor_seek(struct cursor *cursor, const struct thread_row *thread, uint64_t index,
                 bool backward, struct error *error);

enum cursor_step {
    STEP_INSTRUCTION,
    STEP_BLOCK, /* to the nearest first instruction of a block */
    STEP_CALL,  /* to the nearest first instruction of a call */
};

/* Returns 1, or -1 on failure, or 0 if there is no such instruction: the cursor is then at the
 * thread's end, or after going backward at its first instruction. */
int cursor_step(struct cursor *cursor, enum cursor_step step, bool backward, struct error *error);

static inline bool cursor_at_end(const struct cursor *cursor)
{
    return cursor->index == thread_end(cursor->thread);
}

/* The results of these are valid until the cursor moves. The first two need an instruction. */
const struct traced_instruction *cursor_instruction(struct cursor *cursor, struct error *error);

/* The execution that the instruction is part of. */
const struct execution *cursor_execution(struct cursor *cursor);
struct call_stack cursor_stack(struct cursor *cursor);
/* Quicker: the innermost frame, or NULL, and how many there are. */
const struct frame *cursor_top(const struct cursor *cursor, size_t *depth);

/* The events right before the instruction. */
const struct event *cursor_events(const struct cursor *cursor, size_t *count);

void cursor_release(struct cursor *cursor);

#endif
