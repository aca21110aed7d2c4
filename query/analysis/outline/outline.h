/* A range at one of three levels, as lines that each have a position. */
#ifndef QUERY_ANALYSIS_OUTLINE_OUTLINE_H
#define QUERY_ANALYSIS_OUTLINE_OUTLINE_H

#include "query/analysis/outline/units.h"
#include "query/engine/range.h"

enum outline_layer { LAYER_BLOCKS, LAYER_PATTERNS, LAYER_CALLS };

enum line_kind {
    LINE_ITEM,
    LINE_ENTER,  /* a call that is no unit: too long, or cut by a gap or the range */
    LINE_RETURN, /* the end of such a call, at its last instruction */
    LINE_GAP,
};

struct outline_line {
    enum line_kind kind;
    struct position place;
    size_t depth; /* 0 for the outermost level that the range reaches */
    uint32_t function;
    uint64_t instructions, ns, duration_ns; /* each may be UNKNOWN */

    struct unit *unit; /* LINE_ITEM; it lasts for the callback */
    uint64_t repeat;
    bool open;    /* the deeper lines that follow spell it out */
    bool in_loop; /* part of the first iteration of a loop, which stands for all */

    const struct event *gap;
};

struct outline_reader {
    void *context;
    /* Returns false to stop. */
    bool (*line)(void *context, const struct outline_line *line);
};

/* For a reader that wants only `lines` lines. Of a long range it outlines a start that has more
 * than those, so blocks and patterns are as that start ran them. Sets *forgot if there were too
 * many distinct units to remember them all. */
bool outline_start(struct store *store, const struct range *range, enum outline_layer layer,
                   uint64_t lines, struct outline_reader reader, bool *forgot, struct error *error);

/* A line for each distinct block or pattern, costliest first, at its first position: `repeat`
 * counts its executions, and the costs are their sum. */
bool outline_hot(struct store *store, const struct range *range, enum outline_layer layer,
                 struct outline_reader reader, struct error *error);

#endif
