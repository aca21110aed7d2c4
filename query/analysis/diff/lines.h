/* Pairs the source lines that a function ran on one call path in two runs. An edit moves lines, so
 * between two builds they are paired in order, by their code and their cost, as a text diff does.
 */
#ifndef QUERY_ANALYSIS_DIFF_LINES_H
#define QUERY_ANALYSIS_DIFF_LINES_H

#include "query/analysis/diff/mean_calls.h"

/* Its figures are means for a call of its function. */
struct run_line {
    const struct source_location *location; /* NULL if the run has no such line */
    struct run_position example;
    double instructions; /* its own */
    double calls;        /* of the child that was asked about */
    uint64_t shape;      /* a hash of its code, without operands */
};

struct line_change {
    struct run_line of[RUNS];
};

struct line_changes {
    struct line_change *data;
    size_t count, capacity;
};

/* Fills an empty list, in the order of the source. `child` is a child of the node, or 0. */
bool lines_pair(const struct mean_calls *means, uint32_t node, uint32_t child,
                struct line_changes *changes, struct error *error);

#endif
