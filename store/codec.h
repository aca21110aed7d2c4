/* The streams of a chunk, as docs/format.md specifies them. A chunk is one or more sections, each
 * coded without knowledge of the others, so sections are joined by joining their streams. */
#ifndef STORE_CODEC_H
#define STORE_CODEC_H

#include "store/base/bytes.h"
#include "store/frame.h"

enum stream {
    STREAM_FLOW,        /* branch outcomes, and the numbers of targets */
    STREAM_PLACES,      /* each target, where it first appears */
    STREAM_MARKS,       /* whatever the block graph cannot predict */
    STREAM_TIME_PLACES, /* instructions between changes of time */
    STREAM_TIME_STEPS,  /* ticks */
    STREAM_COUNT
};

struct streams {
    struct buffer of[STREAM_COUNT];
};

/* A mark follows the transfer that leads to its index, except that MARK_CUT replaces it. */
enum mark {
    MARK_SECTION, /* time + 1, CPU + 1 */
    MARK_END,
    MARK_CUT,    /* the execution ends here, and leads nowhere */
    MARK_RESUME, /* execution goes on at a target, with the same stack */
    MARK_START,  /* the same, after a list of stack operations */
    MARK_LEAVE,  /* a list of stack operations alone */
    MARK_EVENT,  /* kind, ip + 1, value + 1 */
    MARK_TIME,   /* ticks; the time itself if the section has none yet */
    MARK_BITS = 3
};

enum stack_op {
    OP_END,
    OP_POP,       /* count */
    OP_PUSH,      /* frame flags, function, return address + 1 */
    OP_SWITCH,    /* slot; for the first unused slot, also the row of its innermost frame */
    OP_DOUBT,     /* no frame now on the stack makes a complete call */
    OP_UNMATCHED, /* address: an event, which only the stitcher could tell */
    OP_IN_GAP,    /* 0 or 1: whether time now passes in a gap */
    OP_WAITING,   /* 0, 1 or 2: whether it passes running, in the kernel or switched out */
};

enum {
    FRAME_FLAG_COMPLETE = 1 << 7,
    FRAME_FLAG_CONTINUED = 1 << 8,
    FRAME_FLAG_MOVED = 1 << 9,
    FRAME_SHORTFALL_SHIFT = 10,
};

static inline uint32_t frame_flags(const struct frame *frame)
{
    return (uint32_t)(frame->shape.kind | frame->shape.tails << 2 | frame->shape.forwards << 5 |
                      frame->entered << 6 | frame->continued * FRAME_FLAG_CONTINUED);
}

static inline void frame_set_flags(struct frame *frame, uint64_t flags)
{
    frame->shape = (struct frame_shape){flags & 3, flags >> 2 & 7, flags >> 5 & 1};
    frame->entered = flags >> 6 & 1;
    frame->continued = flags & FRAME_FLAG_CONTINUED;
}

static inline bool region_holds(const struct region *region, uint64_t address)
{
    return address - region->start < region->end - region->start;
}

/* Where a FLOW_DIRECT block at `ip` leads. */
static inline uint64_t block_target(const struct block *block, uint64_t ip)
{
    uint64_t target = ip + block->size + (uint64_t)(int64_t)block->displacement;
    return block->isa == ISA_X86_64 || block->isa == ISA_A64 ? target : (uint32_t)target;
}

/* Whether the streams say where the block leads if it is taken. */
static inline bool block_needs_target(const struct block *block, uint64_t ip,
                                      const struct region *region)
{
    return block->flow == FLOW_INDIRECT ||
           (block->flow == FLOW_DIRECT && !region_holds(region, block_target(block, ip)));
}

#endif
