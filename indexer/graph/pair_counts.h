/* A worker's sums for pairs of places: a call and its callee, or a jump and its target. Most nodes
 * are in one pair of each kind, whose sums they keep themselves; a table has the others. */
#ifndef INDEXER_GRAPH_PAIR_COUNTS_H
#define INDEXER_GRAPH_PAIR_COUNTS_H

#include <stdbool.h>
#include <stdint.h>

#include "store/base/vec.h"

struct pair_sums {
    const void *partner; /* of the node that keeps them: the first that it met */
    uint64_t count, instructions, ns;
};

struct pair_count {
    const void *owner; /* a node; for a tail call, the caller's counter */
    struct pair_sums sums;
    bool is_tail_call;
};

/* Call pair_counts_start() on a zeroed one. */
struct pair_counts {
    struct pair_count *pairs;
    size_t mask;
    vec(uint32_t) used;
};

/* Does nothing the second time. */
void pair_counts_start(struct pair_counts *counts);
void pair_counts_clear(struct pair_counts *counts);
void pair_counts_release(struct pair_counts *counts);

struct pair_sums *pair_in_table(struct pair_counts *counts, const void *owner, const void *partner,
                                bool is_tail_call);

HOT struct pair_sums *pair_of_node(struct pair_counts *counts, const void *node,
                                   struct pair_sums *own, const void *partner)
{
    if (likely(own->partner == partner))
        return own;
    if (own->partner)
        return pair_in_table(counts, node, partner, false);
    own->partner = partner;
    return own;
}

#endif
