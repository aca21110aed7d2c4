/* The call that a frame on a stack belongs to: where it ends, and what it costs. */
#ifndef QUERY_ANALYSIS_STEPPING_FRAME_CALL_H
#define QUERY_ANALYSIS_STEPPING_FRAME_CALL_H

#include "query/engine/scan.h"

/* Start with {.scan.store = store}, and release the scan. Later frames of a chunk are quick. */
struct call_finder {
    struct scan scan;
    struct chunk_row chunk; /* the replay's; its thread is 0 if there is none */
};

/* `frame` is on the stack at `index`. If the store does not know its end, as a partial one may not,
 * the call lasts to the thread's end and its `instructions` are UNKNOWN. */
bool call_of_frame(struct call_finder *finder, const struct thread_row *thread, uint64_t index,
                   const struct frame *frame, struct call *call, struct error *error);

#endif
