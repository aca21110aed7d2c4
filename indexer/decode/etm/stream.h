/* Gives one source's bytes to a packet decoder, from a sync packet until that loses its place, and
 * then from the next sync packet. */
#ifndef INDEXER_DECODE_ETM_STREAM_H
#define INDEXER_DECODE_ETM_STREAM_H

#include "indexer/input/arm/etm_reader.h"

enum etm_break {
    ETM_NO_BREAK,
    ETM_SKIPPED, /* bytes before a sync packet */
    ETM_BARRIER, /* the sink lost trace */
    ETM_OVERFLOWED,
    ETM_DISCARDED,
    ETM_BAD_STREAM,
};

/* Each function takes the stream's `decoder`. */
struct etm_packet_decoder {
    /* Starts afresh, right after a sync packet. */
    void (*start)(void *decoder);
    /* Takes at most ETM_MAX_STEP_BYTES. At a break, it sets `*unused` to the bytes after it. */
    enum etm_break (*decode)(void *decoder, const uint8_t *bytes, size_t size, size_t *unused);
    /* Delivers what it still holds when the trace ends. */
    void (*finish)(void *decoder);
    /* May be NULL. `bytes` is how many were skipped, or UNKNOWN. */
    void (*report_break)(void *decoder, enum etm_break cause, uint64_t bytes);
};

/* Set the first three fields, and zero the rest. */
struct etm_stream {
    const struct etm_unit *unit;
    const struct etm_packet_decoder *functions;
    void *decoder;

    bool synced;
    /* While not synced: */
    size_t zeros; /* the run that may start a sync packet */
    uint64_t skipped;
    bool skipped_trace; /* and not just padding */
};

/* Decodes the reader's last step. */
void etm_stream_feed(struct etm_stream *stream, const struct etm_reader *reader);

void etm_stream_finish(struct etm_stream *stream);

/* The bytes of an alignment sync packet. */
size_t etm_sync_packet(const struct etm_unit *unit, const uint8_t **bytes);

#endif
