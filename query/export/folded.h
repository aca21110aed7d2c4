/* Folded stacks, as flame-graph tools read them: "main;parse;read 1234". */
#ifndef QUERY_EXPORT_FOLDED_H
#define QUERY_EXPORT_FOLDED_H

#include "query/analysis/merged.h"
#include "query/export/code_names.h"
#include "query/export/sink.h"

/* It refers to no store. What is too deep or dropped from the tree counts as its caller's. */
struct folded {
    struct merged_tree tree; /* its functions are those of the names */
    struct code_names names;
    bool is_sum;
    bool cut_by_depth; /* set by export_folded() */
};

/* Set the tree's max_depth and by_time first, and zero the rest. */
bool folded_read(struct folded *folded, struct store *store, const struct range *range,
                 struct error *error);
/* `total` starts zeroed. Afterwards `part` can only be released. */
void folded_add(struct folded *total, struct folded *part);
bool export_folded(struct folded *folded, struct sink *sink, struct error *error);
void folded_release(struct folded *folded);

#endif
