/* The three answers of `diff`. */
#ifndef QUERY_QUESTIONS_DIFF_H
#define QUERY_QUESTIONS_DIFF_H

#include "query/questions/diff_runs.h"

/* The totals come before the ranking, for people only. */
enum diff_shape { DIFF_RANKING, DIFF_TOTALS, DIFF_CALLS, DIFF_PATHS };
extern const struct shape diff_shapes[];

/* For the binaries in `chosen`, which may be NULL for all. The first two also give the instructions
 * that they compared: of those binaries, or of a mean call. */
bool diff_functions(struct compared_runs *runs, const bool *chosen, double instructions[RUNS],
                    struct error *error);
bool diff_calls(struct compared_runs *runs, const char *function, double instructions[RUNS],
                struct error *error);
/* `function` may be NULL. */
bool diff_paths(struct compared_runs *runs, const bool *chosen, const char *function,
                struct error *error);

#endif
