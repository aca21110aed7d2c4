/* Stands between a replay of a view and its observer, and lays inlined frames over the real ones.
 */
#ifndef STORE_INLINED_LAYER_H
#define STORE_INLINED_LAYER_H

#include "store/inlined/view.h"
#include "store/replay.h"

/* What a real frame has over it while its stack does not run, or at the start of a chunk. */
struct host_state {
    const struct code_segment *last; /* that it ran */
    bool after_gap;
    bool changed; /* in this chunk */
    bool resumed; /* so that this is out of date */
    uint64_t clock, index,
        ns; /* when it was set aside; the first counts its stack's instructions */
    uint32_t function;
    size_t count;
    struct frame frames[];
};

/* A real frame of the running stack. */
struct real_frame {
    size_t place;                   /* in the layer's frames */
    const struct inline_plan *plan; /* NULL if it is no host */
    const struct code_segment *last;
    bool after_gap, changed;
    uint64_t elsewhere; /* the index, less its clock */
};

enum { RECENT_SLOTS = 1 << 12 };

struct inline_layer {
    struct inline_view *view;
    struct replay *replay;
    struct inline_history *history; /* of the chunk's thread */
    bool records;                   /* it is the history's own */
    const struct replay_observer *outer;
    struct replay_observer inner;

    vec(struct frame) frames; /* real and inlined */
    vec(struct real_frame) real;
    struct map set_aside; /* struct host_state, by a key of the real frame */
    uint64_t index;       /* of the last change, which can lie inside an execution */
    uint64_t done_until;  /* segments that start before this index have had their effect */
    uint64_t gap_index;   /* of the last gap */

    struct {
        uint32_t function;
        const struct inline_plan *plan;
    } recent_plans[RECENT_SLOTS];
    struct {
        const struct block *block;
        const struct block_segment *segments;
    } recent_blocks[RECENT_SLOTS];
};

struct inline_layer *layer_create(struct inline_view *view, struct replay *replay);
void layer_destroy(struct inline_layer *layer);

/* After the replay has loaded a chunk. */
bool layer_load(struct inline_layer *layer, struct error *error);
/* What the replay is to call instead of `observer`. */
const struct replay_observer *layer_observe(struct inline_layer *layer,
                                            const struct replay_observer *observer);
/* The replay has stopped at the execution that holds `index`: brings the frames up to there. */
void layer_reach(struct inline_layer *layer, uint64_t index);
/* Moves the running stack's state to `set_aside`. */
void layer_set_aside(struct inline_layer *layer);

/* The call of the inlined frame at that depth over its host, if it ends at that point. */
struct call inlined_call(const struct inline_layer *layer, const struct frame *frame, size_t depth,
                         const struct host_state *end);

#endif
