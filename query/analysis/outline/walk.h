/* Replays a range as basic blocks or as patterns. A first pass learns the flow graph. */
#ifndef QUERY_ANALYSIS_OUTLINE_WALK_H
#define QUERY_ANALYSIS_OUTLINE_WALK_H

#include "query/analysis/outline/sites.h"
#include "query/engine/gaps.h"
#include "query/engine/scan.h"

/* Any callback but `unit` may be NULL. The frames of stubs are passed over: their code counts as
 * the caller's. */
struct walk_visitor {
    void *context;
    void (*unit)(void *context, const struct part *part, uint64_t index);
    void (*enter)(void *context, const struct frame *frame);
    void (*leave)(void *context, const struct frame *frame, const struct call *call);
    /* What follows does not go on from what came before. `gap` is NULL at a change of stack and
     * at the end of a span. */
    void (*interrupt)(void *context, const struct event *gap);
};

struct walk {
    struct scan scan;
    struct sites sites;
    struct unit_table patterns;
    size_t least_depth; /* of the stack, in the range */
    uint64_t ns;        /* now, or UNKNOWN */
    size_t depth;       /* frames on the stack, with the one that a callback is about */

    enum unit_kind layer;
    const struct walk_visitor *visitor; /* NULL in the first pass */
    struct site *previous;              /* in this frame */
    bool branched;                      /* the last execution ended as its block does */
    struct {
        struct placed_block at;
        unsigned skip, count;
        uint64_t index, ns;
    } held; /* an execution that was cut short, and may go on */
    vec(struct part) run;
    uint64_t run_index;
    struct gaps_seen gaps;
};

/* Makes the first pass. Call walk_release() also after a failure. */
bool walk_prepare(struct walk *walk, struct store *store, const struct range *range,
                  struct error *error);

/* `layer` is UNIT_BLOCK or UNIT_PATTERN. scan_stop() on walk->scan ends it early. */
bool walk_run(struct walk *walk, const struct range *range, enum unit_kind layer,
              const struct walk_visitor *visitor, struct error *error);

void walk_release(struct walk *walk);

#endif
