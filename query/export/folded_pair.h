/* The folded stacks of two runs, for differential flame graphs: "main;parse;read 1234 2345". */
#ifndef QUERY_EXPORT_FOLDED_PAIR_H
#define QUERY_EXPORT_FOLDED_PAIR_H

#include "query/analysis/diff/keys.h"
#include "query/export/folded.h"

/* `stores` are those of the keys, or views of them. `folded` gives only its tree's options, and
 * learns what was left out. */
bool export_folded_pair(struct function_keys *keys, struct store *const stores[RUNS],
                        const struct range *ranges, struct folded *folded, struct sink *sink,
                        struct error *error);

#endif
