/* The frames that an editor has been given. Their IDs last until the next movement. */
#ifndef CLI_DEBUG_FRAMES_H
#define CLI_DEBUG_FRAMES_H

#include "cli/debug/session.h"
#include "query/engine/stack.h"

struct editor_frame {
    struct place place; /* of its thread */
    enum thread_activity activity;
    uint64_t tsc, ip; /* may be UNKNOWN */
    struct shown_frame shown;
    struct frame real; /* the one that it is, or is inlined into */
};

/* NULL on failure. */
const struct editor_frame *frame_argument(struct session *session, json_object *arguments,
                                          const char *key, struct error *error);
void forget_frames(struct session *session);

/* As the command line takes it. The place after a thread's last instruction is its `end`. */
const char *place_text(struct session *session, const struct thread_row *thread, uint64_t index);

#endif
