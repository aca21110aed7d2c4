/* The flow graph of a range, as the range itself ran it.
 *
 * The store's blocks overlap: the first iteration of a loop shares a block with the code before
 * it. Cutting them wherever the range branches to gives basic blocks, and true iteration counts. */
#ifndef QUERY_ANALYSIS_OUTLINE_SITES_H
#define QUERY_ANALYSIS_OUTLINE_SITES_H

#include "query/analysis/outline/units.h"

/* Where a function ran first. Its sites have those addresses, in every process. */
struct home {
    uint64_t bias; /* from an offset to an address */
    bool is_one_of_several;
};

/* Instructions that ran in a row: `count` of a stored block, after the first `skip`. */
struct site {
    struct placed_block placed;
    struct home *home;
    unsigned skip, count;
    struct site *ending; /* stands for all sites that end with the same instruction */
    struct site *sibling;
    struct site *successor;   /* of an ending: the only site that followed, or NULL */
    struct site *predecessor; /* the only ending that came before, or NULL */
    bool followed, preceded, branched_to;

    /* Set by sites_cut(): the basic block at the start, and the site that holds the rest. */
    struct unit *block;
    struct site *rest;
    bool is_rest;
};

/* Start with {.store = store}. */
struct sites {
    struct store *store;
    struct map by_place, by_end, blocks, homes;
    struct arena memory;
};

struct site *site_of(struct sites *sites, const struct placed_block *at, unsigned skip,
                     unsigned count);

/* Records that `to` ran after `from` in one frame; either is NULL at a call or a return. */
void sites_link(struct site *from, struct site *to);

/* After the range has run once. */
bool sites_cut(struct sites *sites, struct error *error);

void sites_release(struct sites *sites);

static inline bool site_is_cut_short(const struct site *site)
{
    return site->skip + site->count < site->placed.block->count;
}

/* Whether the two always follow each other. A branch backwards is left to close a loop. */
static inline bool sites_join(const struct site *from, const struct site *to)
{
    return from->ending->successor == to && to->predecessor == from->ending && !to->is_rest &&
           to->block->offset + to->home->bias > from->block->offset + from->home->bias;
}

#endif
