/* A call stack's frames, and the fixed rule by which a jump to another function changes them.
 * The indexer and the reader share it; whatever it does not cover is recorded in the store. */
#ifndef STORE_FRAME_H
#define STORE_FRAME_H

#include "store/model.h"

/* At most this many tail frames lie over one call; a further tail call replaces the last. */
enum { MAX_TAIL_CHAIN = 4 };

struct frame_shape {
    uint8_t kind;
    uint8_t tails; /* tail frames from this one down to the call: a return pops tails + 1 */
    bool forwards; /* a stub's: what it jumps to takes the frame over */
};

struct frame {
    uint64_t return_address; /* UNKNOWN unless a call instruction made the frame */
    uint64_t entry_index;    /* its first traced instruction */
    uint64_t entry_ns;
    uint64_t entry_clock; /* instructions that its stack had run before */
    uint64_t row;         /* its ID in the frames table, or 0 */
    uint32_t function;
    struct frame_shape shape;
    bool entered;   /* false if the frame is older than the trace, or than a gap */
    bool continued; /* its call was entered in another frame, usually of another thread */
};

static inline bool role_forwards(enum function_role role)
{
    return role == ROLE_STUB || role == ROLE_LAZY_BINDER;
}

static inline struct frame_shape shape_after_call(enum function_role callee)
{
    return (struct frame_shape){FRAME_CALL, 0, role_forwards(callee)};
}

/* Whether a jump out of the function of `top` ends that frame, which the new one then replaces,
 * return address and all. Otherwise the new frame goes over it. */
static inline bool jump_replaces(struct frame_shape top)
{
    return top.forwards || top.tails == MAX_TAIL_CHAIN;
}

static inline struct frame_shape shape_after_jump(struct frame_shape top, enum function_role from,
                                                  enum function_role to)
{
    bool forwards = role_forwards(to) || from == ROLE_LAZY_BINDER;
    if (jump_replaces(top))
        return (struct frame_shape){top.kind, top.tails, forwards};
    return (struct frame_shape){FRAME_TAIL, (uint8_t)(top.tails + 1), forwards};
}

#endif
