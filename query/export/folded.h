/* Folded stacks, as flame-graph tools read them: "main;parse;read 1234". */
#ifndef QUERY_EXPORT_FOLDED_H
#define QUERY_EXPORT_FOLDED_H

#include "query/engine/range.h"
#include "query/export/sink.h"

struct folded {
    bool by_time;
    uint64_t max_depth;

    /* Set by export_folded(). What these leave out counts as its caller's. */
    bool cut_by_depth;
    uint64_t dropped_stacks;
};

bool export_folded(struct store *store, const struct range *range, struct folded *folded,
                   struct sink *sink, struct error *error);

#endif
