/* Folds a stream of patterns, calls and returns: repeats become loops, and a call becomes one item
 * of its caller. Items are held back while they can still fold, within a fixed budget. */
#ifndef QUERY_ANALYSIS_OUTLINE_FOLD_H
#define QUERY_ANALYSIS_OUTLINE_FOLD_H

#include "query/analysis/outline/units.h"

/* A call whose return is still to come. */
struct open_call {
    uint32_t function;
    uint64_t index, ns;
    size_t depth; /* of its own items */
    size_t first_item;
};

/* Gets what is final, in the order of the trace. */
struct fold_sink {
    void *context;
    void (*item)(void *context, const struct part *part, uint64_t index, size_t depth);
    /* A call that is too long, or too deep, to become an item: its own items follow. */
    void (*open)(void *context, const struct open_call *call);
};

/* Fill in the sink and zero the rest. */
struct fold {
    struct fold_sink sink;
    const struct thread_row *thread; /* the caller keeps it current */
    struct unit_table units;
    uint64_t clearings; /* how often `units` was full, and was emptied */

    /* The pending items. Their numbers count on from 1 for ever; the first here has passed + 1. */
    vec(struct part) parts;
    vec(struct fold_item) items;
    uint64_t passed;
    vec(struct open_call) calls;
    size_t depth; /* of the items before the first of `calls` */
};

void fold_add(struct fold *fold, const struct part *part, uint64_t index, size_t depth);
void fold_enter(struct fold *fold, uint32_t function, uint64_t index, uint64_t ns, size_t depth);

/* False, after passing everything on, if the call was not held back and so is no item. */
bool fold_leave(struct fold *fold, uint64_t ns);

void fold_flush(struct fold *fold);
void fold_release(struct fold *fold);

#endif
