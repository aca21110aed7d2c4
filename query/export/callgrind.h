/* A callgrind profile, from the counts: instructions by line, and each call with its cost. */
#ifndef QUERY_EXPORT_CALLGRIND_H
#define QUERY_EXPORT_CALLGRIND_H

#include "query/export/code_names.h"
#include "query/export/sink.h"
#include "store/span.h"

struct source_line {
    const char *file;
    uint32_t line;
};

/* What a line of a function ran itself, or in one callee. */
struct line_cost {
    uint32_t function, callee;
    struct source_line place;
    uint64_t calls, instructions;
};

/* It starts zeroed, and refers to no store: its functions, files and locations are the names'. */
struct callgrind {
    struct code_names names;
    vec(struct line_cost) costs;
    size_t merged_costs; /* how many were left when equal ones were last added up */
    struct map starts;   /* a struct source_location, by function */
    uint64_t instructions;
};

bool callgrind_read(struct callgrind *profile, struct store *store, const struct range *range,
                    struct error *error);
void callgrind_add(struct callgrind *total, const struct callgrind *part);
bool export_callgrind(struct callgrind *profile, struct sink *sink, struct error *error);
void callgrind_release(struct callgrind *profile);

#endif
