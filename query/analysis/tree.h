/* The call tree in the order of the trace, a line at a time. Memory follows the size of a chunk. */
#ifndef QUERY_ANALYSIS_TREE_H
#define QUERY_ANALYSIS_TREE_H

#include "query/analysis/call_parts.h"

enum tree_line_kind {
    TREE_CALL,
    TREE_GAP,
    TREE_STACK_SWITCH, /* the lines that follow are on another stack */
    TREE_OTHER_STACKS, /* within one call: what ran between leaving its stack and coming back */
};

struct tree_line {
    enum tree_line_kind kind;
    enum event_kind gap;
    uint32_t depth;
    bool continued; /* the call began before the span, or before its stack was switched out */
    /* All of the call, also where the span cuts it. The other kinds of line have an index and a
     * time here, and TREE_OTHER_STACKS its cost as well. */
    struct call call;
};

struct tree_request {
    const struct call *only; /* NULL, or the call that the range is of: its depth is 0 */
    uint64_t max_depth;      /* the number of levels */
    struct cost least;       /* a call must reach both */
    void *context;
    /* Returns false to fail. No limit hides a gap. */
    bool (*visit)(void *context, const struct tree_line *line, struct error *error);
};

/* A thread at a time. */
bool tree_walk(struct store *store, const struct range *range, const struct tree_request *request,
               struct error *error);

#endif
