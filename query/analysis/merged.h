/* The merged call tree: a node for each path of calls, with its cost. */
#ifndef QUERY_ANALYSIS_MERGED_H
#define QUERY_ANALYSIS_MERGED_H

#include "query/analysis/call_parts.h"

/* About 120 MB. */
enum { MAX_MERGED_NODES = 1 << 20 };

/* `total` is `self`, plus the children's totals, plus what was too deep, or dropped. */
struct merged_node {
    struct merged_node *parent, *first_child, *next_sibling;
    struct cost self, total;
    struct waits waits; /* within total.ns */
    uint64_t calls;     /* entries that the trace shows */
    uint32_t function;
    uint32_t depth; /* 0 for an outermost function */
};

/* Set the first four members as needed, and zero the rest. */
struct merged_tree {
    uint64_t max_depth;  /* if not 0, the number of levels to keep */
    bool fold_recursion; /* a function that calls itself stays in its node */
    bool by_time;        /* orders siblings; otherwise instructions do */
    bool with_stubs;     /* stubs have nodes, so that own costs add up to those of `functions` */

    /* Stands for no function: its children are the outermost ones, its total is everything. */
    struct merged_node *root;
    /* Whenever the tree is full, its cheaper half is dropped. A path that ran again afterwards
     * lacks its earlier cost, which stays in its parent's total. */
    uint64_t dropped_nodes;

    size_t count;
    struct map children;            /* by parent and function */
    struct merged_node **recent;    /* some of those, found with no search */
    vec(struct merged_node *) open; /* by depth; NULL where a part has no node */
};

/* Each builds the tree, with siblings in order of falling total. Threads are merged. */
bool merged_of_range(struct merged_tree *tree, struct store *store, const struct range *range,
                     struct error *error);
bool merged_of_call(struct merged_tree *tree, struct store *store, const struct call *call,
                    struct error *error);

/* The same in steps, for whoever has other uses for the parts: begin the tree, add the trees of
 * its pieces and the waits of the range, and finish it. */
void merged_begin(struct merged_tree *tree);
/* Begins a zeroed `piece` like the tree, unless it has begun, and gives what builds it. */
struct part_observer merged_piece_observer(const struct merged_tree *tree,
                                           struct merged_tree *piece);
/* Releases the piece. */
void merged_add_piece(struct merged_tree *tree, struct merged_tree *piece);
bool merged_add_waits(struct merged_tree *tree, struct store *store, const struct range *range,
                      struct error *error);
void merged_finish(struct merged_tree *tree);

/* Builds `inverted`, which must not fold recursion, from a finished tree of all levels. Its
 * outermost nodes are the functions with their own cost and calls, which their callers share out
 * below them; `self` is the part that has no further caller. The work grows with `max_depth`. It
 * gives up once it has to drop nodes of its own. */
void merged_invert(const struct merged_tree *tree, struct merged_tree *inverted);

void merged_release(struct merged_tree *tree);

/* What no child accounts for. */
static inline struct cost merged_own_cost(const struct merged_node *node)
{
    struct cost cost = node->total;
    for (const struct merged_node *child = node->first_child; child; child = child->next_sibling)
        cost = cost_less(cost, child->total);
    return cost;
}

/* The node after this one, parents first; NULL after the last. Trees can be too deep to recurse. */
static inline const struct merged_node *merged_next(const struct merged_node *node, bool descend)
{
    if (descend && node->first_child)
        return node->first_child;
    while (node && !node->next_sibling)
        node = node->parent;
    return node ? node->next_sibling : NULL;
}

#endif
