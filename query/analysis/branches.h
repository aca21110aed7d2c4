/* The first branch at which a call went another way than typical calls. */
#ifndef QUERY_ANALYSIS_BRANCHES_H
#define QUERY_ANALYSIS_BRANCHES_H

#include "query/engine/calls.h"
#include "query/engine/scan.h"

/* An instruction, by its block and its number there. */
struct code_place {
    const struct block *block;
    uint32_t module;
    unsigned instruction;
};

/* Sets *location, to NULL if the store has none. */
bool place_location(struct store *store, const struct code_place *place,
                    const struct source_location **location, struct error *error);

/* The first time that a branch went one of its ways more often than in any typical call, though
 * they ran it and knew another way. Comparing paths step by step would stop at the first loop over
 * a string of another length; this passes over whatever varies among the typical calls too. */
struct divergence {
    bool found;
    uint64_t index, ip;
    struct code_place branch;
    struct code_place went;    /* where it led */
    struct code_place usually; /* the other way that typical calls went most */
    bool taken;
    uint64_t typical_most; /* the most times that a typical call went to `went` */
};

/* Handlers and kernel code are left out. */
bool divergence_find(struct scan *scan, const struct call *call, const struct call_list *typical,
                     struct divergence *divergence, struct error *error);

#endif
