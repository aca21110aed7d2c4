/* The call stack as it is shown: innermost first, with inlined functions and source lines. */
#ifndef QUERY_ENGINE_STACK_H
#define QUERY_ENGINE_STACK_H

#include "query/engine/cursor.h"

/* Numbers can be UNKNOWN, and strings other than `kind` NULL. They live as long as the store. */
struct shown_frame {
    const char *kind; /* a frame kind's name, or "inline" */
    struct function_name function;
    uint32_t function_id; /* 0 for an inlined function */
    uint64_t return_address, entry_index;
    const char *file; /* where the function is now */
    uint64_t line;
    struct exception_name exception; /* of an interrupt frame */
};

static inline bool shown_frame_is_inlined(const struct shown_frame *frame)
{
    return !strcmp(frame->kind, frame_kind_name(FRAME_INLINE));
}

/* Start with it zeroed, and use it for one store. */
struct shown_stack {
    vec(struct shown_frame) frames;
    struct map call_sites;
};

/* The cursor has with_stacks set, and is at an instruction. */
bool stack_show(struct cursor *cursor, struct shown_stack *stack, struct error *error);
/* The same for any stack, whose thread is at `location` in `function`. */
bool stack_show_frames(struct store *store, const struct thread_row *thread,
                       struct call_stack stack, uint32_t function,
                       const struct source_location *location, struct shown_stack *shown,
                       struct error *error);
void shown_stack_release(struct shown_stack *stack);

#endif
