/* Hands the sections of all buffers to the stitcher in time order, so that a thread that moves
 * between CPUs gets its runs in the order in which they happened. */
#ifndef INDEXER_PIPELINE_MERGE_H
#define INDEXER_PIPELINE_MERGE_H

#include "indexer/pipeline/stitcher.h"
#include "indexer/pipeline/workers.h"

/* A piece of which some sections are still to be stitched. */
struct open_piece {
    size_t piece, section;
    uint64_t tsc; /* of that section, kept within the piece's times */
    struct held_times held;
    struct decoded_piece decoded;
};

struct merge {
    const struct plan *plan;
    struct stitcher *stitcher;
    size_t collected;
    vec(struct open_piece *) heap; /* the earliest first */
};

void merge_release(struct merge *merge);

/* Collects one more piece, and stitches every section that no later piece can precede. */
bool merge_next_piece(struct merge *merge, struct workers *workers, struct error *error);

/* A checkpoint keeps no decoded pieces: after restoring, merge_reopen() decodes the open pieces
 * again. */
void merge_save(const struct merge *merge, struct buffer *out);
void merge_restore(struct merge *merge, struct bytes *in);
bool merge_reopen(struct merge *merge, struct workers *workers, struct error *error);

#endif
