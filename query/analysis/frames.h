/* From frames on a stack, and from what a user types, to calls. */
#ifndef QUERY_ANALYSIS_FRAMES_H
#define QUERY_ANALYSIS_FRAMES_H

#include "query/engine/calls.h"

/* The call's instructions, and those of other stacks that ran meanwhile. */
static inline struct span call_span(const struct store *store, const struct call *call)
{
    return span_of(store_thread(store, call->thread), call->index, call->end_index);
}

/* The same, and the gap that may have ended it. */
static inline struct span call_span_with_gap(const struct store *store, const struct call *call)
{
    struct span span = call_span(store, call);
    if (!call->complete)
        span.to_tsc = UNKNOWN - 1; /* a span that ends at a time has the events at its end */
    return span;
}

/* Sets *depth to that of the call's frame; to stack.depth if it is on another stack. */
bool stack_find_call(struct store *store, struct call_stack stack, const struct call *call,
                     size_t *depth, struct error *error);

/* Whether the frame is a PLT stub's or a thunk's. The lazy binder, which does real work before it
 * passes its frame on, is not. Returns -1 on failure. */
int frame_is_stub(struct store *store, const struct frame *frame, struct error *error);

/* The call of a frame that has a row, or that outlives the chunk in which it was entered. */
bool call_of_lasting_frame(struct store *store, const struct thread_row *thread,
                           const struct frame *frame, struct call *call, struct error *error);

/* The call that a user means by a POSITION (the innermost one there) or by a FUNCTION (its slowest
 * complete call in the range). */
bool call_resolve(struct store *store, const char *text, const char *thread,
                  const struct range *range, struct call *call, struct error *error);

#endif
