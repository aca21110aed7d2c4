/* Where the paths of two runs of one binary part, and where they meet again. */
#ifndef QUERY_ANALYSIS_DIFF_PATHS_H
#define QUERY_ANALYSIS_DIFF_PATHS_H

#include "query/analysis/diff/path_walk.h"

enum path_outcome {
    PATHS_EQUAL,
    PATHS_BRANCH,         /* a branch went two ways */
    PATHS_BRANCH_OUTSIDE, /* so, in a module that is left out */
    PATHS_START_APART,
    PATHS_OTHER_BUILD, /* they come to a binary of which they have two builds */
    PATHS_END,         /* one ends, and the other goes on */
    PATHS_GAP,         /* what follows cannot be compared */
};

struct path_difference {
    enum path_outcome outcome;
    enum run run;        /* the one that ends or has the gap */
    uint64_t last[RUNS]; /* the last instruction in common, such as the branch; may be UNKNOWN */
    uint64_t next[RUNS]; /* the first that is compared after it; may be UNKNOWN */
    bool agreed;         /* on anything before */
    const char *module;  /* with PATHS_OTHER_BUILD */
};

/* `bases` are as for path_walk_start(). `in_step` says that the spans start at one instruction. */
bool paths_compare(const struct path_scope *scope, const struct span spans[RUNS],
                   const size_t bases[RUNS], bool in_step, struct path_difference *difference,
                   struct error *error);

/* The first instruction that both runs come to after the first of their spans, a branch, in a call
 * that was open at the branch. UNKNOWN if there is none. */
bool paths_meet(const struct path_scope *scope, const struct span spans[RUNS],
                uint64_t meeting[RUNS], struct error *error);

#endif
