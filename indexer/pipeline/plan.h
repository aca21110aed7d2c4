/* The pieces of a recording, in the order in which they are issued: by time, across buffers. */
#ifndef INDEXER_PIPELINE_PLAN_H
#define INDEXER_PIPELINE_PLAN_H

#include "indexer/decode/decoder.h"

struct planned_piece {
    struct piece piece;
    const struct decoder *decoder;
    uint64_t next_tsc; /* of its buffer's next piece, or UNKNOWN */
    size_t number;     /* in the order of the buffers */
    unsigned crashes;  /* of its decoder */
};

struct plan {
    vec(struct planned_piece) pieces;
    uint64_t bytes;
};

bool plan_recording(const struct recording *recording, enum decoder_choice choice,
                    struct plan *plan, struct error *error);

#endif
