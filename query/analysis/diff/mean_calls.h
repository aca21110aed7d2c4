/* One profile of all calls of a function in two runs, with the blocks that ran on each path. */
#ifndef QUERY_ANALYSIS_DIFF_MEAN_CALLS_H
#define QUERY_ANALYSIS_DIFF_MEAN_CALLS_H

#include "query/analysis/diff/keys.h"
#include "query/analysis/profile.h"

struct run_position {
    const struct thread_row *thread; /* NULL if there is none */
    uint64_t index;
};

/* The instructions [first, end) of a block, which is nearly always all of it. */
struct block_runs {
    const struct block *block;
    uint32_t module;
    uint8_t first, end;
    uint64_t runs;
    struct run_position example; /* the first run, of instruction `first` */
};

/* What one run did in a node of the profile. Both maps hold struct block_runs. */
struct node_code {
    struct map blocks;
    struct map call_sites; /* in the node's parent; their runs are calls of the node */
    struct run_position start;
};

struct node_codes {
    struct node_code of[RUNS];
};

/* A call inside another of the same function is a part of that one. */
struct call_totals {
    uint64_t calls, instructions, ns;
    uint64_t untimed, incomplete; /* calls, of those counted */
    uint64_t left_out;            /* incomplete calls, where there are complete ones */
};

static inline enum side side_of(enum run run)
{
    return run == RUN_NEW ? SIDE_SLOW : SIDE_TYPICAL;
}

/* Start with {.keys = keys}. */
struct mean_calls {
    struct function_keys *keys;
    /* Its functions are keys, its slow side is the new run, and its indexes are into `positions`,
     * of which the first is none. */
    struct profile profile;
    vec(struct run_position) positions;
    vec(struct node_codes) code; /* by node */
    struct call_totals totals[RUNS];
    struct arena arena;
};

/* Adds the complete calls that start in the range or, if there are none, the incomplete ones.
 * `store` is the run's, or a view of it. */
bool mean_calls_add(struct mean_calls *means, enum run run, struct store *store,
                    const struct range *range, const struct function_set *functions,
                    struct error *error);
void mean_calls_release(struct mean_calls *means);

#endif
