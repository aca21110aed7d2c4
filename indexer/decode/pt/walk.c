#include "indexer/decode/pt/walk.h"

#include "indexer/decode/pt/filter.h"

void pt_forget_calls(struct pt_path *path)
{
    memset(path->calls, 0, sizeof path->calls);
}

static bool needs_trace(const struct node *node)
{
    const struct block *block = node_block(node);
    return node_is_whole(node) && (block->conditional || block->flow >= FLOW_INDIRECT);
}

static bool jumps(const struct node *node)
{
    return node_is_whole(node) && node_block(node)->flow == FLOW_DIRECT;
}

static uint64_t next_address(const struct node *node)
{
    return jumps(node) ? block_target(node_block(node), node_place(node)->ip) : node_end(node);
}

/* How many instructions of the node are executed when the goal is reached; -1 if it is not there.
 */
static int goal_in(struct walker *walker, const struct node *node, unsigned done, struct goal goal)
{
    const struct code_block *code = node_place(node)->code;
    bool ends_here = needs_trace(node), pending = done < node->count && node_is_whole(node);
    if (goal.kind == GOAL_ADDRESS || goal.kind == GOAL_EXIT) {
        uint64_t address = node_address(node, done);
        for (unsigned i = done; i < node->count; address += code->sizes[i++])
            if (address == goal.ip && (goal.kind == GOAL_ADDRESS || i > done))
                return (int)i;
        ends_here = goal.kind == GOAL_EXIT && (ends_here || next_address(node) == goal.ip);
    } else if (goal.kind == GOAL_CONTEXT || goal.kind == GOAL_DISABLE) {
        ends_here |= pending && code->binding == BINDS_CONTEXT;
        /* With erratum SKL014, nothing in the trace says that such a branch was the last. */
        if (goal.kind == GOAL_DISABLE && !ends_here && jumps(node))
            ends_here = pt_filters_exclude(walker, next_address(node));
    } else if (goal.kind == GOAL_PTWRITE) {
        ends_here = pending && code->block.class == CLASS_PTWRITE;
    }
    return ends_here ? node->count : -1;
}

/* Looks ahead without executing. `plain` stays true if the way keeps to one area and ends. */
static enum reach survey(struct pt_path *path, struct goal goal, bool *plain)
{
    struct walker *walker = path->context.walker;
    const struct node *node = walker->node, *seen = NULL;
    unsigned done = walker->done;
    for (uint64_t steps = 1; goal_in(walker, node, done, goal) < 0; steps++, done = 0) {
        if (needs_trace(node))
            return UNREACHABLE;
        if (node == seen) /* Brent's test for a cycle */
            return ENDLESS;
        if (steps > 1 && !(steps & (steps - 1)))
            seen = node;
        node = graph_find(&walker->graph, next_address(node), path->context.isa);
        *plain &= node && node_place(node)->area == node_place(walker->node)->area;
        if (!node)
            break;
    }
    return REACHED;
}

/* From now on the fused loop may follow this node without looking ahead. */
static void mark_as_no_loop(struct node *node)
{
    if (node_is_whole(node))
        node->exit = (uint8_t)block_direct_exit(node_block(node));
}

enum reach pt_walk(struct pt_path *path, struct goal goal)
{
    struct walker *walker = path->context.walker;
    if (!walker->node)
        return LOST;
    bool plain = goal.kind == GOAL_BRANCH;
    enum reach reach = survey(path, goal, &plain);
    while (reach == REACHED) {
        struct node *node = walker->node;
        int count = goal_in(walker, node, walker->done, goal);
        walker_execute(walker, (count < 0 ? node->count : (unsigned)count) - walker->done);
        if (count >= 0)
            return REACHED;
        if (plain)
            mark_as_no_loop(node);
        if (jumps(node))
            pt_push_call(path, node);
        uint64_t version = walker_code_version(walker);
        if (!pt_branch_to(&path->context, next_address(node), jumps(node))) {
            pt_forget_calls(path);
            return LOST;
        }
        if (version != walker_code_version(walker)) { /* the kernel has changed processes */
            plain = false;
            reach = survey(path, goal, &plain);
        }
    }
    return reach;
}
