/* How often each instruction of a range ran, and which way each branch went. */
#ifndef QUERY_ANALYSIS_COVERAGE_H
#define QUERY_ANALYSIS_COVERAGE_H

#include "query/engine/range.h"

struct covered_instruction {
    uint32_t module, function;
    uint64_t offset;
    const struct source_location *location;
    uint64_t runs;
    uint64_t entries;     /* calls of its function, if it is the one where that starts */
    uint64_t outcomes[2]; /* not taken and taken; neither counts a branch that a gap follows */
    bool conditional;
};

/* Release it with vec_free(). */
struct coverage {
    struct covered_instruction *data;
    size_t count, capacity;
};

/* Fills an empty list with the instructions that have a source line, by module and offset. */
bool range_coverage(struct store *store, const struct range *range, struct coverage *coverage,
                    struct error *error);

#endif
