/* Writes one span of the source as a thread of a slice. Chunks inside the span are copied, and
 * those at its ends are coded again. The blocks of the copied ones are left for the recount to
 * keep. */
#ifndef INDEXER_DERIVE_CUT_H
#define INDEXER_DERIVE_CUT_H

#include "indexer/derive/kept_frames.h"
#include "indexer/derive/running_counts.h"

struct slice {
    struct derivation *derivation;
    struct replay *replay;
    struct kept_code code;
    struct kept_frames frames;
    struct compressor compressor;
    uint64_t chunks;
    uint32_t threads;
    vec(struct thread_origin) origins;
};

/* Writes the chunks, the frames and the row of a new thread, unless the span holds nothing. */
bool cut_span(struct slice *slice, const struct span *span);

#endif
