/* Where the inlined calls of one host begin and end. A plan follows from the host's blocks alone,
 * so it serves counts and replays alike. docs/stacks.md has the rules. */
#ifndef STORE_INLINED_PLAN_H
#define STORE_INLINED_PLAN_H

#include "store/inlined/catalog.h"

/* Deeper calls count as part of their callers. */
enum { MAX_INLINE_LEVELS = 64 };

/* What to do where a compiler has interleaved the instructions of a call with others. */
enum inline_style {
    INLINE_BY_INSTRUCTION, /* each is in its own function: the call has parts, one of them entered
                            */
    INLINE_WHOLE_CALLS,    /* the call is one frame, which takes in those that lie in between */
    INLINE_STYLES
};

/* A copy of an inlined function, in the copies around it. NULL stands for the host. */
struct inlined_copy {
    const struct inlined_copy *parent;
    uint32_t function;
    uint32_t
        caller; /* 0 for the host; unlike `parent`, never a call that it is only interleaved with */
    unsigned depth; /* from 1 */
};

/* Bit n stands for the copy at depth n + 1. */
typedef uint64_t level_mask;

struct segment_frames {
    const struct inlined_copy *innermost;
    level_mask in_call;   /* unlike code that was moved out of its call */
    level_mask begins[2]; /* the calls that begin on the way to each of `next` */
};

/* Instructions of one copy that are entered only at the first, and left only after the last. */
struct code_segment {
    const struct code_segment *next[2]; /* not taken and taken; NULL if unknown or indirect */
    struct segment_frames frames[INLINE_STYLES];
    level_mask begins_otherwise; /* by instruction, on an arrival that no count of a branch shows */
    uint64_t offset;
};

/* A segment as part of a block. A block's list ends with one whose `segment` is NULL. */
struct block_segment {
    const struct code_segment *segment;
    unsigned first; /* instruction */
};

struct inline_plan {
    const struct code_segment *segments; /* by offset */
    size_t count;
    const struct block_segment **by_block; /* in the order of the host's blocks */
    const struct inline_host *host;
};

/* NULL for a function without inlined code. It lives as long as the store. */
const struct inline_plan *inline_plan_of(struct store *store, const struct inline_catalog *catalog,
                                         uint32_t function);

/* NULL if the block is not the host's. */
const struct block_segment *plan_block(const struct inline_plan *plan, const struct block *block);
/* NULL if none starts there. */
const struct code_segment *plan_segment_at(const struct inline_plan *plan, uint64_t offset);

static inline unsigned copy_depth(const struct inlined_copy *copy)
{
    return copy ? copy->depth : 0;
}

static inline level_mask level_of(const struct inlined_copy *copy)
{
    return (level_mask)1 << (copy->depth - 1);
}

/* The innermost copy that holds both. */
static inline const struct inlined_copy *common_copy(const struct inlined_copy *a,
                                                     const struct inlined_copy *b)
{
    while (a != b && a && b) {
        if (a->depth >= b->depth)
            a = a->parent;
        else
            b = b->parent;
    }
    return a == b ? a : NULL;
}

/* The calls that begin as execution goes from one segment to another; from NULL, into the host. */
static inline level_mask calls_begun(const struct code_segment *from, const struct code_segment *to,
                                     enum inline_style style)
{
    if (from && (to == from->next[0] || to == from->next[1]))
        return from->frames[style].begins[to != from->next[0]];
    level_mask begun = to->frames[style].in_call;
    const struct inlined_copy *kept =
        from ? common_copy(from->frames[style].innermost, to->frames[style].innermost) : NULL;
    return kept ? begun & (level_of(kept) ^ -level_of(kept)) : begun;
}

#endif
