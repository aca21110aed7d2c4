/* What a thread was doing at a moment. */
#ifndef QUERY_ENGINE_THREAD_STATE_H
#define QUERY_ENGINE_THREAD_STATE_H

#include "query/engine/cursor.h"

enum thread_activity {
    THREAD_UNKNOWN,
    THREAD_RUNNING,
    THREAD_IN_KERNEL, /* which is not traced */
    THREAD_SWITCHED_OUT,
    THREAD_IN_GAP,
    THREAD_NOT_STARTED,
    THREAD_ENDED,
};

struct thread_state {
    enum thread_activity activity;
    uint64_t since_tsc; /* may be UNKNOWN; for a running thread, see thread_running_since() */
    uint64_t index;     /* the instruction that it runs, or ran last; UNKNOWN if it has no stack */
};

const char *thread_activity_name(enum thread_activity activity);

/* The moment is a time, the end, or an instruction of this thread. At the end, a thread that has
 * ended keeps its last instruction. This moves the cursor. */
bool thread_state_at(struct cursor *cursor, const struct thread_row *thread,
                     const struct instant *moment, struct thread_state *state, struct error *error);

/* When the run began that instruction `index` is part of. It may take many chunks to find. */
bool thread_running_since(struct store *store, const struct thread_row *thread, uint64_t index,
                          uint64_t *tsc, struct error *error);

#endif
