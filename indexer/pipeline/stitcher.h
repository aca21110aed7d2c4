/* Joins the workers' sections into threads and chunks, in order, and writes their rows. It alone
 * gives out IDs, so they do not depend on which worker finishes first. */
#ifndef INDEXER_PIPELINE_STITCHER_H
#define INDEXER_PIPELINE_STITCHER_H

#include "indexer/calls/stacks.h"
#include "indexer/decode/decoded_piece.h"

/* The instructions whose times came at about this step, for each power of two. */
struct time_steps {
    uint64_t ticks, instructions;
};

struct totals {
    uint64_t instructions, chunks, errors, time_corrections;
    uint64_t bytes, decoded_bytes, fast_path_bytes;
    uint64_t count_items, count_items_allowed; /* added to the threads' counts so far */
    struct time_steps time_steps[64];
};

struct stitcher {
    const struct recording *recording;
    struct writer *writer;
    struct summary summary;
    struct totals totals;
    vec(struct stitched_thread *) threads;
    struct map threads_by_key, last_by_tid;
    struct map processes; /* a struct siblings for each pid */
    size_t open_bytes;    /* in the chunks that are being filled */
    struct compressor compressor;
    struct buffer payload, packed_ops;
};

void stitcher_release(struct stitcher *stitcher);

/* The time that the section's thread has reached, if a call that the worker has counted can be
 * earlier; else 0. */
uint64_t stitcher_time_to_hold(struct stitcher *stitcher, const struct trace_buffer *buffer,
                               const struct decoded_piece *decoded, const struct section *section);

void stitch_section(struct stitcher *stitcher, const struct trace_buffer *buffer,
                    const struct decoded_piece *decoded, const struct section *section);

/* Brings the rows up to date, as far as the closed chunks go; `final` ends every thread first. */
void stitcher_write(struct stitcher *stitcher, bool final);

/* For threads that come from a store. The first of these starts one, whose tid is positive, as the
 * row says; the second gives it the frames that its first instruction finds. After the last thread,
 * the third writes what stitcher_write() does but the rows of threads and meta. */
void stitcher_add_thread(struct stitcher *stitcher, struct thread_ref ref,
                         const struct thread_row *row);
void stitcher_open_stack(struct stitcher *stitcher, const struct frame *frames, size_t depth);
void stitcher_end_threads(struct stitcher *stitcher);

void stitcher_save(const struct stitcher *stitcher, struct buffer *out);
/* The summary's functions must be filled first. */
void stitcher_restore(struct stitcher *stitcher, struct bytes *in);

#endif
