/* The control-flow graph of a host, as far as it ran, while its plan is made. */
#ifndef STORE_INLINED_GRAPH_H
#define STORE_INLINED_GRAPH_H

#include "store/inlined/plan.h"

struct host_instruction {
    uint64_t offset;
    const struct source_location *location;
    const struct block *ends; /* a block whose last it is */
    const struct inlined_copy *copy;
    struct flow_node *node;
    uint8_t size;
    bool starts;
};

struct flow_edge {
    struct flow_node *from, *to;
    struct flow_edge *next_in, *next_out;
    int slot; /* in the segment's `next`; -1 for the likely way of an indirect jump or exception */
    bool goes_back;
    /* An edge into a loop, or around it, ends the calls that lie inside the loop's owner. */
    bool has_owner;
    const struct inlined_copy *owner;
    /* But not those inside this, if the compiler has rotated the loop to start in mid-call. */
    const struct inlined_copy *rotated;
};

struct flow_node {
    struct code_segment *segment;
    const struct inlined_copy *copy;
    struct flow_edge *in, *out;
    size_t rank; /* in `order` */
    unsigned instructions;
    unsigned loops;                       /* that it is in */
    const struct inlined_copy *separates; /* its calls in a rotated loop */
    bool has_line, has_statement;
    bool branches, jumps_indirectly, calls; /* at its end */

    /* For whichever search is running. */
    size_t visit;
    struct flow_edge *unvisited;
    const struct flow_node *last_head;
};

struct node_list {
    struct flow_node **data;
    size_t count, capacity;
};

struct flow_graph {
    struct arena *lasting; /* for the plan */
    struct arena scratch;
    struct flow_node *nodes; /* as the plan's segments */
    struct flow_node *entry; /* may be NULL */
    size_t count;
    struct node_list order; /* every edge that does not go back leads forwards in it */
    struct map copies;
};

/* Fills in the plan, but for the calls. */
void graph_build(struct flow_graph *graph, const struct inline_catalog *catalog,
                 struct inline_plan *plan);
/* For a loop of one block: gives each repetition of an inlined call in it a copy of its own. */
void graph_split_unrolled(struct flow_graph *graph, struct host_instruction *loop, size_t count);
/* Sets `order`, and what the edges say of loops. */
void graph_find_loops(struct flow_graph *graph);
/* Fills in the calls. */
void graph_find_calls(struct flow_graph *graph);
void graph_release(struct flow_graph *graph);

/* `key` tells the copy from others in the same parent. */
const struct inlined_copy *graph_copy(struct flow_graph *graph, const struct inlined_copy *parent,
                                      uint32_t function, uint32_t caller, uint64_t key);

static inline bool copy_holds(const struct inlined_copy *outer, const struct inlined_copy *inner)
{
    while (copy_depth(inner) > copy_depth(outer))
        inner = inner->parent;
    return inner == outer;
}

#endif
