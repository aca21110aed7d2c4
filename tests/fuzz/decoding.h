/* What the decoders' targets share: a raw trace goes through its decoders, or through one and then
 * the stitcher and a replay, on one thread and in memory. */
#ifndef TESTS_FUZZ_DECODING_H
#define TESTS_FUZZ_DECODING_H

#include "indexer/decode/decoded_piece.h"
#include "indexer/decode/decoder.h"
#include "indexer/options.h"

/* Takes from the input a count of bytes to damage, and their places and values. It also cuts a
 * long input short. */
struct bytes take_damage(struct bytes *input);

/* Spares the first `kept` bytes. */
void apply_damage(struct bytes damage, struct buffer *trace, size_t kept);

/* Writes both to files, and names those in the options. */
void set_raw_input(struct index_options *options, const struct buffer *trace,
                   const struct buffer *code, uint64_t address);

struct decoders {
    const struct decoder *fused, *plain; /* must write the same bytes */
    const struct decoder *reference;     /* may be NULL */
};

/* Each must find as many instructions as ran, unless that is UNKNOWN. */
void check_decoders(const struct index_options *options, struct decoders decoders, uint64_t ran);

/* One input in four, since a store costs more than all the decoders. */
bool is_for_replay(const uint8_t *data, size_t size);

struct listing {
    vec(uint64_t) addresses;
    vec(struct event) events;
    bool has_gap;
};

/* What a store says of the trace. */
struct listing decode_and_replay(const struct index_options *options,
                                 const struct decoder *decoder);
void listing_release(struct listing *listing);

#endif
