/* What each function cost in two runs. */
#ifndef QUERY_ANALYSIS_DIFF_FUNCTIONS_H
#define QUERY_ANALYSIS_DIFF_FUNCTIONS_H

#include "query/analysis/diff/keys.h"
#include "store/span.h"

/* The functions of a run that share a key are added up. A call from one to another would count
 * twice, so the whole and its `.part`, which it usually calls, give only the larger of their
 * entries and totals. */
struct function_change {
    uint32_t key;
    struct costs of[RUNS];  /* times are UNKNOWN where the run has none */
    uint32_t symbols[RUNS]; /* how many functions were added; 0 if it did not run */
};

struct function_changes {
    struct function_change *data;
    size_t count, capacity;
};

/* Adds a run's costs to the list, which is by key and starts empty. */
bool function_changes_add(struct function_changes *changes, struct function_keys *keys,
                          enum run run, const struct range *range, bool with_inlined,
                          struct error *error);

#endif
