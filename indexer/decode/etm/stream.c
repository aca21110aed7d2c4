#include "indexer/decode/etm/stream.h"

enum { SYNC_END = 0x80, IGNORE_PACKET = 0x70, V3_SYNC_BYTES = 6 };

size_t etm_sync_packet(const struct etm_unit *unit, const uint8_t **bytes)
{
    static const uint8_t v4_sync[12] = {[11] = SYNC_END};
    size_t size = etm_is_v4(unit) ? sizeof v4_sync : V3_SYNC_BYTES;
    *bytes = v4_sync + sizeof v4_sync - size;
    return size;
}

static void report(const struct etm_stream *stream, enum etm_break cause, uint64_t bytes)
{
    if (stream->functions->report_break)
        stream->functions->report_break(stream->decoder, cause, bytes);
}

static void start_search(struct etm_stream *stream, enum etm_break cause)
{
    report(stream, cause, UNKNOWN);
    stream->synced = stream->skipped_trace = false;
    stream->zeros = stream->skipped = 0;
}

/* This and search() return how many of the bytes they used. */
static size_t decode(struct etm_stream *stream, const uint8_t *bytes, size_t size)
{
    size_t unused = 0;
    enum etm_break cause = stream->functions->decode(stream->decoder, bytes, size, &unused);
    if (!cause)
        return size;
    start_search(stream, cause);
    /* A damaged packet may have swallowed the start of the next sync packet. */
    const uint8_t *sync;
    return size - MIN_OF(size, unused + etm_sync_packet(stream->unit, &sync));
}

static size_t search(struct etm_stream *stream, const uint8_t *bytes, size_t size)
{
    const uint8_t *sync;
    size_t sync_size = etm_sync_packet(stream->unit, &sync);
    for (size_t at = 0; at < size; at++) {
        if (bytes[at] == SYNC_END && stream->zeros >= sync_size - 1) {
            if (stream->skipped_trace)
                report(stream, ETM_SKIPPED, stream->skipped + at + 1 - sync_size);
            stream->synced = true;
            stream->functions->start(stream->decoder);
            return at + 1;
        }
        stream->zeros = bytes[at] ? 0 : stream->zeros + 1;
        stream->skipped_trace |= bytes[at] && bytes[at] != IGNORE_PACKET;
    }
    stream->skipped += size;
    return size;
}

void etm_stream_finish(struct etm_stream *stream)
{
    if (stream->synced)
        stream->functions->finish(stream->decoder);
    else if (stream->skipped_trace)
        report(stream, ETM_SKIPPED, stream->skipped);
}

void etm_stream_feed(struct etm_stream *stream, const struct etm_reader *reader)
{
    for (size_t at = 0; at < reader->size;)
        at += (stream->synced ? decode : search)(stream, reader->data + at, reader->size - at);
    if (reader->barrier) {
        etm_stream_finish(stream);
        start_search(stream, ETM_BARRIER);
    }
}
