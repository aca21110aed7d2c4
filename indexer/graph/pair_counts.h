/* A worker's sums for pairs of places: a call and its callee, or a jump and its target. Most nodes
 * and functions are in one pair of each kind, whose sums they keep themselves; a table has the
 * others. */
#ifndef INDEXER_GRAPH_PAIR_COUNTS_H
#define INDEXER_GRAPH_PAIR_COUNTS_H

#include <stdbool.h>
#include <stdint.h>

#include "store/base/vec.h"

struct pair_sums {
    const void *partner; /* of the owner that keeps them: the first that it met */
    uint64_t count, ns, instructions;
};

struct pair_count {
    const void *owner; /* a node; for a tail call, the callee's counter */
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

static inline size_t pair_hash(const void *owner, const void *partner)
{
    return ((uintptr_t)owner * 31 + (uintptr_t)partner) * UINT64_C(0x9e3779b97f4a7c15) >> 40;
}

HOT struct pair_sums *pair_sums_in(struct pair_counts *counts, const void *owner,
                                   const void *partner, bool is_tail_call)
{
    struct pair_count *pair = &counts->pairs[pair_hash(owner, partner) & counts->mask];
    return likely(pair->owner == owner && pair->sums.partner == partner)
               ? &pair->sums
               : pair_in_table(counts, owner, partner, is_tail_call);
}

HOT struct pair_sums *pair_sums_of(struct pair_counts *counts, const void *owner,
                                   struct pair_sums *own, const void *partner, bool is_tail_call)
{
    if (likely(own->partner == partner))
        return own;
    if (unlikely(!own->partner)) {
        own->partner = partner;
        return own;
    }
    return pair_sums_in(counts, owner, partner, is_tail_call);
}

#endif
