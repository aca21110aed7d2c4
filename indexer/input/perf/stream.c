/* Splits perf.data into records: skips the trace between them and unpacks compressed ones. */
#include <inttypes.h>
#include <zstd.h>

#include "indexer/input/perf/steps.h"

enum {
    /* A read grows while it finds only records, and starts small again after trace. */
    FIRST_READ_BYTES = 1 << 10,
    LONGEST_READ_BYTES = 1 << 18,
    /* Side-band records shrink to a twentieth or so. */
    MAX_COMPRESSION_RATIO = 1000,
};

struct stream {
    struct perf_data *perf;
    uint64_t position, end; /* of the next record, and of the last */
    struct buffer window;   /* of the file */
    uint64_t window_start;
    size_t read_size;
    ZSTD_DStream *zstd;     /* all compressed records continue one stream */
    struct buffer unpacked; /* between compressed records: the start of an inner record */
    uint64_t unpacked_bytes;
    const char *damage; /* why reading stopped early */
};

static const char cut_short[] = "is cut short";

bool perf_take_record(struct bytes *bytes, struct perf_record *record)
{
    struct bytes rest = *bytes;
    record->type = bytes_u32(&rest);
    record->misc = bytes_u16(&rest);
    uint16_t size = bytes_u16(&rest);
    if (size < RECORD_HEADER_BYTES)
        return false;
    record->body = bytes_slice(&rest, size - RECORD_HEADER_BYTES);
    if (!rest.overrun)
        *bytes = rest;
    return !rest.overrun;
}

/* Whether the bytes start with a header that no further bytes can make a record. */
static bool has_impossible_size(struct bytes bytes)
{
    uint64_t size = bytes_u64(&bytes) >> 48;
    return !bytes.overrun && size < RECORD_HEADER_BYTES;
}

static void add_record(struct stream *stream, struct perf_record record)
{
    if (!perf_add_record(stream->perf, record))
        stream->damage = "has a record that is too short for its type";
}

static void add_unpacked_records(struct stream *stream)
{
    struct buffer *unpacked = &stream->unpacked;
    struct bytes rest = bytes_of(unpacked->data, unpacked->count);
    for (struct perf_record record; !stream->damage && perf_take_record(&rest, &record);)
        add_record(stream, record);
    if (has_impossible_size(rest))
        stream->damage = "has a compressed record of an impossible size";
    unpacked->count = bytes_left(&rest);
    memmove(unpacked->data, rest.at, unpacked->count);
}

static void unpack(struct stream *stream, struct bytes payload)
{
    if (!stream->zstd && !(stream->zstd = ZSTD_createDStream()))
        abort();
    ZSTD_inBuffer in = {payload.at, bytes_left(&payload), 0};
    for (bool more = true; more && !stream->damage;) {
        vec_reserve(&stream->unpacked, LONGEST_READ_BYTES);
        ZSTD_outBuffer out = {stream->unpacked.data + stream->unpacked.count, LONGEST_READ_BYTES,
                              0};
        if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, &out, &in)) || payload.overrun)
            stream->damage = "has damaged compressed records";
        stream->unpacked.count += out.pos;
        stream->unpacked_bytes += out.pos;
        if (stream->unpacked_bytes / MAX_COMPRESSION_RATIO > stream->end)
            stream->damage = "has compressed records that unpack to over 1000 times its size";
        add_unpacked_records(stream);
        more = in.pos < in.size || out.pos == out.size;
    }
}

/* Moves over the bytes that follow a record without counting as part of it. Returns how many of
 * them the file has. */
static uint64_t skip_payload(struct stream *stream, uint64_t size)
{
    if (size > stream->end - stream->position) {
        size = stream->end - stream->position;
        stream->damage = cut_short;
    }
    stream->position += size;
    return size;
}

static void add_chunk(struct stream *stream, struct bytes body)
{
    struct perf_chunk chunk = {.file_offset = stream->position};
    uint64_t size = bytes_u64(&body);
    chunk.offset = bytes_u64(&body);
    chunk.reference = bytes_u64(&body);
    chunk.buffer = bytes_u32(&body);
    chunk.tid = (int32_t)bytes_u32(&body);
    chunk.cpu = (int32_t)bytes_u32(&body);
    if (body.overrun || chunk.buffer >= MAX_BUFFERS || chunk.cpu < -1 ||
        size > UINT64_MAX - chunk.offset) {
        stream->damage = "has a damaged AUXTRACE record";
        return;
    }
    chunk.size = skip_payload(stream, size);
    vec_push(&stream->perf->chunks, chunk);
}

static bool dispatch(struct stream *stream, struct perf_record record, struct error *error)
{
    uint64_t start = stream->position;
    switch (record.type) {
    case RECORD_AUXTRACE:
        add_chunk(stream, record.body);
        return true;
    case RECORD_TRACING_DATA:
        return perf_read_feature(stream->perf, FEATURE_TRACING_DATA, start,
                                 skip_payload(stream, bytes_u32(&record.body)), error);
    case RECORD_COMPRESSED:
        unpack(stream, record.body);
        return true;
    case RECORD_COMPRESSED2:
        unpack(stream, bytes_slice(&record.body, bytes_u64(&record.body)));
        return true;
    default:
        add_record(stream, record);
        return true;
    }
}

static bool move_window(struct stream *stream, struct error *error)
{
    bool skipped = stream->position > stream->window_start + stream->window.count;
    stream->read_size =
        skipped ? FIRST_READ_BYTES : MIN_OF(2 * stream->read_size, (size_t)LONGEST_READ_BYTES);
    stream->window_start = stream->position;
    stream->window.count = (size_t)MIN_OF(stream->read_size, stream->end - stream->position);
    return source_read(&stream->perf->source, stream->position, stream->window.data,
                       stream->window.count, error);
}

/* Handles the next record, or else gets nearer to having it in the window. */
static bool advance(struct stream *stream, struct error *error)
{
    struct bytes rest = bytes_of(stream->window.data, stream->window.count);
    bytes_take(&rest, stream->position - stream->window_start);
    struct perf_record record;
    if (perf_take_record(&rest, &record)) {
        stream->position += RECORD_HEADER_BYTES + bytes_left(&record.body);
        return dispatch(stream, record, error);
    }
    if (has_impossible_size(rest))
        stream->damage = "has a record of an impossible size";
    else if (stream->window_start + stream->window.count == stream->end)
        stream->damage = cut_short;
    return stream->damage || move_window(stream, error);
}

bool perf_read_records(struct perf_data *perf, uint64_t start, uint64_t end, struct error *error)
{
    struct stream stream = {
        .perf = perf, .position = start, .end = end, .read_size = FIRST_READ_BYTES};
    vec_reserve(&stream.window, LONGEST_READ_BYTES);
    bool ok = true;
    uint64_t last = start;
    while (ok && !stream.damage && stream.position < end) {
        last = stream.position;
        ok = advance(&stream, error);
    }
    if (!stream.damage && stream.unpacked.count)
        stream.damage = cut_short;
    if (stream.damage && !(perf->cut && stream.damage == cut_short))
        recording_warn(perf->recording, "%s %s at byte %" PRIu64 "; indexing what comes before",
                       perf->source.path, stream.damage, stream.damage == cut_short ? end : last);
    perf->cut = perf->cut || stream.damage;
    ZSTD_freeDStream(stream.zstd);
    vec_free(&stream.window);
    vec_free(&stream.unpacked);
    return ok;
}
