/* How often each instruction of a range ran, and which way each branch went. */
#ifndef QUERY_ANALYSIS_COVERAGE_H
#define QUERY_ANALYSIS_COVERAGE_H

#include "query/engine/range.h"
#include "store/lists.h"

struct covered_instruction {
    uint64_t offset;
    uint64_t function; /* any number that tells it from the others */
    const struct source_location *location;
    const char *starts; /* the name of its function, if it is the one where that starts */
    uint64_t entries;   /* the calls of that */
    uint64_t runs;
    uint64_t outcomes[2]; /* not taken and taken; neither counts a branch that a gap follows */
    uint32_t module;
    bool conditional;
    struct empty_statements empty; /* only a binary tells of them */
};

/* Release it with vec_free(). */
struct coverage {
    struct covered_instruction *data;
    size_t count, capacity;
};

/* Appends the instructions that ran and have a source line. The list may start with all those of a
 * binary, by offset and with counts of 0. They then get what ran in `binary_modules`, whatever
 * lines the store has for that. */
bool range_coverage(struct store *store, const struct range *range,
                    const struct id_list *binary_modules, struct coverage *coverage,
                    struct error *error);

#endif
