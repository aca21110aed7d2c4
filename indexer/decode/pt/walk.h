/* Walks along the branches that PT leaves out, the direct ones. */
#ifndef INDEXER_DECODE_PT_WALK_H
#define INDEXER_DECODE_PT_WALK_H

#include "indexer/decode/pt/fused.h"

enum goal_kind {
    GOAL_BRANCH,  /* the next branch that needs trace, executed */
    GOAL_ADDRESS, /* this address, not executed */
    GOAL_EXIT,    /* the instruction that leads to this address, or else as GOAL_BRANCH */
    GOAL_CONTEXT, /* the next write to CR3, or else as GOAL_BRANCH */
    GOAL_DISABLE, /* the next branch out of the filters' ranges, or else as GOAL_CONTEXT */
    GOAL_PTWRITE, /* the next PTWRITE, executed */
};

struct goal {
    enum goal_kind kind;
    uint64_t ip;
};

enum reach { REACHED, UNREACHABLE, ENDLESS, LOST };

/* Executes up to the goal. Nothing is executed if that is UNREACHABLE without trace, or behind an
 * ENDLESS loop. LOST means that a gap has been recorded on the way. */
enum reach pt_walk(struct pt_path *path, struct goal goal);

void pt_forget_calls(struct pt_path *path);

/* For compressing returns, the CPU leaves out calls of the next instruction. */
static inline bool pt_is_call(const struct block *block)
{
    return block->class == CLASS_CALL && (block->flow != FLOW_DIRECT || block->displacement);
}

static inline void pt_push_call(struct pt_path *path, struct node *node)
{
    if (pt_is_call(node_block(node)))
        path->calls[path->call_count++ % RETURN_STACK_SIZE] = node;
}

/* NULL if the stack is empty. */
static inline struct node *pt_pop_call(struct pt_path *path)
{
    struct node **top = &path->calls[--path->call_count % RETURN_STACK_SIZE], *call = *top;
    *top = NULL;
    return call;
}

#endif
