/* Codes part of a replayed chunk as a chunk of its own, with the same stacks. Its functions are
 * called from the replay's callbacks. A transfer that the new chunk could not repeat, or that has
 * marks beside it, becomes a cut with explicit stack operations. */
#ifndef INDEXER_DERIVE_RECODER_H
#define INDEXER_DERIVE_RECODER_H

#include "store/encoder.h"
#include "store/replay.h"

struct recoder {
    const struct replay *replay;
    struct chunk_row chunk; /* its indexes, times and events so far */
    struct streams streams;
    struct buffer ops;

    struct encoder encoder;
    uint64_t section_index, cpu;
    struct map targets; /* by struct placed_block, to their numbers */
    /* The last execution, if readers follow its transfer, which is not yet written. */
    const struct placed_block *from;
    bool taken;
    bool in_gap;
    size_t outer_frames; /* readers do not know where these return to */
};

/* `depth` is that of the opening stack. */
void recoder_begin(struct recoder *recoder, const struct replay *replay, uint64_t index,
                   uint64_t tsc, size_t depth);
/* Completes `chunk`, `streams` and `ops`. */
void recoder_end(struct recoder *recoder);
void recoder_release(struct recoder *recoder);

/* The replay's current execution, whole, with another to follow in the new chunk. */
void recoder_execute(struct recoder *recoder, const struct placed_block *at, unsigned count);
/* Any other execution; `at` need not last. */
void recoder_execute_part(struct recoder *recoder, const struct placed_block *at, unsigned count);

void recoder_time(struct recoder *recoder, uint64_t tsc);
/* After the last instruction, whose events the copy may lack: before a time or the chunk's end. */
void recoder_follow_wait(struct recoder *recoder);
void recoder_event(struct recoder *recoder, const struct event *event);
void recoder_enter(struct recoder *recoder, const struct frame *frame);
void recoder_leave(struct recoder *recoder, const struct call *call);

/* For a slot that is new, `row` is its innermost frame's, or 0; otherwise it is UNKNOWN. */
void recoder_switch(struct recoder *recoder, uint64_t slot, uint64_t row);

#endif
