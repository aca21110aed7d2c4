/* The two runs of a comparison: the inquiry's store, and another that is open meanwhile. */
#ifndef QUERY_QUESTIONS_DIFF_RUNS_H
#define QUERY_QUESTIONS_DIFF_RUNS_H

#include "query/analysis/diff/keys.h"
#include "query/engine/lookup.h"
#include "query/engine/question.h"

#define RUN_GAPS_CELLS(runs) cell_number((runs)->gaps[RUN_OLD]), cell_number((runs)->gaps[RUN_NEW])

struct compared_runs {
    struct inquiry *inquiry;
    struct function_keys keys; /* has the stores */
    struct range ranges[RUNS];
    uint64_t gaps[RUNS];
};

struct second_run {
    enum run run;
    const char *path;
    struct range_text range;
};

typedef bool runs_comparer(struct compared_runs *runs, void *context, struct error *error);

/* Opens the second run, states the gaps of both, calls `compare`, and closes it. */
bool compare_runs(struct inquiry *inquiry, struct second_run second, runs_comparer *compare,
                  void *context, struct error *error);

/* The work on this run begins, and is half of all. */
void turn_to_run(struct compared_runs *runs, enum run run);

/* As inquiry_find_functions(), but `name` also stands for the copies with suffixes, and for what
 * it means in the other run. The stores can come back as views. Release the sets with vec_free().
 */
bool find_in_both_runs(struct compared_runs *runs, const char *name, struct store *stores[RUNS],
                       struct function_set sets[RUNS], struct error *error);

static inline const char *run_path(const struct compared_runs *runs, enum run run)
{
    return runs->keys.stores[run]->database.path;
}

#endif
