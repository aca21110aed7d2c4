/* The rows of the frames table that a slice of one thread needs: the source's, cut to the span, and
 * new ones for calls that the source had inside a chunk and the slice has not. It follows a replay,
 * from the callbacks. */
#ifndef INDEXER_DERIVE_KEPT_FRAMES_H
#define INDEXER_DERIVE_KEPT_FRAMES_H

#include "indexer/derive/kept_code.h"
#include "store/span.h"

/* Start with the first three fields. Failures stick in `code`. */
struct kept_frames {
    struct kept_code *code;
    const struct replay *replay;
    struct frame_ids ids; /* no row of the source has a higher one */

    const struct span *span;
    struct map by_row;
    struct arena arena;
    vec(struct followed_stack) stacks; /* by the replay's slot */
    size_t current;
    uint64_t index; /* up to which the current stack is followed */
};

/* After the replay has loaded a chunk, and after it has switched stacks. */
void kept_frames_load(struct kept_frames *frames);
void kept_frames_resume(struct kept_frames *frames);

/* Notes that the current stack has run up to here: call it before a switch or a close. */
void kept_frames_advance(struct kept_frames *frames, uint64_t index);

void kept_frames_enter(struct kept_frames *frames, const struct frame *frame);
void kept_frames_leave(struct kept_frames *frames, const struct call *call);

/* Makes the current stack part of the slice, with a row for each frame. Returns the innermost. */
uint64_t kept_frames_adopt(struct kept_frames *frames);

/* Where a chunk of the slice ends: gives rows to the frames that outlive it. */
void kept_frames_close(struct kept_frames *frames);

/* In place of a replay and a close, for an adopted stack that is its chunk's only one. The replay
 * must have loaded the next chunk. */
void kept_frames_pass_chunk(struct kept_frames *frames, const struct chunk_row *chunk);

/* Writes the span's rows for the slice's thread `thread`, and forgets them. */
void kept_frames_write(struct kept_frames *frames, uint32_t thread);

#endif
