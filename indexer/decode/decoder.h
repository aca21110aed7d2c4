/* What the pipeline needs of a trace protocol: cutting buffers into pieces, and decoding one. */
#ifndef INDEXER_DECODE_DECODER_H
#define INDEXER_DECODE_DECODER_H

#include "indexer/decode/walker.h"
#include "indexer/input/recording.h"

/* Work for one worker. A buffer's pieces, decoded apart, give what it gives as a whole. */
struct piece {
    const struct trace_buffer *buffer;
    const struct stretch *stretch;
    uint64_t start, end; /* positions in the stretch */
    uint64_t tsc;        /* when it starts, for ordering pieces; 0 if unknown */
    uint64_t state[2];   /* the decoder's own, from planning */
};

struct piece_list {
    struct piece *data;
    size_t count, capacity;
};

struct decoder {
    /* Appends the pieces of one stretch, in order, covering all of it; at least one, even if the
     * stretch is empty. Each holds about `piece_bytes`. They must depend on the arguments alone. */
    bool (*plan)(const struct trace_buffer *buffer, const struct stretch *stretch,
                 uint64_t piece_bytes, struct piece_list *pieces, struct error *error);
    /* Reports the piece's execution to the walker, which the pipeline begins and ends; it also
     * reports the stretch's loss. Damage in the trace is a gap; only I/O and set-up fail.
     * Runs on many threads at once. */
    bool (*decode)(const struct recording *recording, const struct piece *piece,
                   struct walker *walker, struct error *error);
    /* NULL, or finds a better time for a piece, or 0. It is apart from `plan` because it runs a
     * library that may crash. */
    bool (*find_time)(const struct piece *piece, uint64_t *tsc, struct error *error);
};

extern const struct decoder pt_decoder, pt_plain_decoder, pt_reference_decoder;
extern const struct decoder etm_decoder, etm_plain_decoder, etm_reference_decoder;

#endif
