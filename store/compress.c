#include "store/compress.h"

#include <zstd.h>

/* Level 5 saves a tenth of the size, at three times the cost. Cycle counts are mostly noise, in
 * which a search for matches finds little. */
enum { USUAL_LEVEL = 3, TIMES_LEVEL = 1, QUICK_LEVEL = -3 };

/* Columns gain by their entropy codes, and not by matches. A short one cannot pay for a code. */
enum { COLUMNS_LEVEL = 1, LEAST_CODED_BYTES = 128 };

static void release_packing(void *context)
{
    ZSTD_freeCCtx(context);
}

static void release_unpacking(void *context)
{
    ZSTD_freeDCtx(context);
}

void compressor_release(struct compressor *compressor)
{
    pool_remove(compressor->packing);
    pool_remove(compressor->unpacking);
    ZSTD_freeCCtx(compressor->packing);
    ZSTD_freeDCtx(compressor->unpacking);
    vec_free(&compressor->scratch);
    *compressor = (struct compressor){0};
}

/* Starts a frame of `size` bytes, in at most so many parts. */
static ZSTD_outBuffer begin_frame(struct compressor *compressor, int level, size_t size,
                                  size_t parts)
{
    if (!compressor->packing) {
        compressor->packing = alloc_adopt(ZSTD_createCCtx(), release_packing);
        ZSTD_CCtx_setParameter(compressor->packing, ZSTD_c_checksumFlag, 1);
    }
    ZSTD_CCtx_reset(compressor->packing, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(compressor->packing, ZSTD_c_compressionLevel, level);
    struct buffer *frame = &compressor->scratch;
    vec_reserve(frame, ZSTD_compressBound(size) + parts * ZSTD_compressBound(0));
    return (ZSTD_outBuffer){frame->data, frame->capacity, 0};
}

/* With room for the bound, only a lack of memory makes zstd fail. */
static size_t checked(size_t result)
{
    if (ZSTD_isError(result))
        out_of_memory();
    return result;
}

static void pack_at(int level, struct compressor *compressor, const struct buffer *data,
                    struct buffer *out)
{
    if (!data->count) {
        buffer_varint(out, 0);
        return;
    }
    ZSTD_outBuffer frame = begin_frame(compressor, level, data->count, 1);
    frame.pos = checked(
        ZSTD_compress2(compressor->packing, frame.dst, frame.size, data->data, data->count));
    buffer_sized(out, &(struct buffer){frame.dst, frame.pos, 0});
}

void pack_columns(struct compressor *compressor, const struct buffer *data, struct buffer *out)
{
    struct bytes sizes = bytes_of(data->data, data->count);
    size_t count = bytes_varint(&sizes);
    struct bytes columns = sizes;
    for (size_t i = 0; i < count; i++)
        bytes_varint(&columns);

    ZSTD_outBuffer frame = begin_frame(compressor, COLUMNS_LEVEL, data->count, count);
    ZSTD_CCtx_setPledgedSrcSize(compressor->packing, data->count);
    ZSTD_inBuffer in = {data->data, data->count - bytes_left(&columns), 0};
    for (size_t i = 0; i < count; i++) {
        size_t size = bytes_varint(&sizes);
        if (size >= LEAST_CODED_BYTES && in.size - in.pos >= LEAST_CODED_BYTES)
            checked(ZSTD_compressStream2(compressor->packing, &frame, &in, ZSTD_e_flush));
        in.size += size;
    }
    checked(ZSTD_compressStream2(compressor->packing, &frame, &in, ZSTD_e_end));
    buffer_sized(out, &(struct buffer){frame.dst, frame.pos, 0});
}

void pack(struct compressor *compressor, const struct buffer *data, struct buffer *out)
{
    pack_at(USUAL_LEVEL, compressor, data, out);
}

void pack_quickly(struct compressor *compressor, const struct buffer *data, struct buffer *out)
{
    pack_at(QUICK_LEVEL, compressor, data, out);
}

bool unpack(struct compressor *compressor, struct bytes *in, struct buffer *out)
{
    struct bytes frame = bytes_slice(in, bytes_varint(in));
    size_t packed = bytes_left(&frame);
    uint64_t size = packed ? ZSTD_getFrameContentSize(frame.at, packed) : 0;
    out->count = 0;
    if (in->overrun || size > MAX_UNPACKED_BYTES)
        return false;
    if (!compressor->unpacking)
        compressor->unpacking = alloc_adopt(ZSTD_createDCtx(), release_unpacking);
    vec_reserve(out, size + UNPACKED_PADDING);
    if (ZSTD_decompressDCtx(compressor->unpacking, out->data, size, frame.at, packed) != size)
        return false;
    memset(out->data + size, 0, UNPACKED_PADDING);
    out->count = size;
    return true;
}

/* Whether the stream is long, and starts with numbers of which many take several bytes. */
static bool is_worth_splitting(const struct buffer *numbers)
{
    enum { SAMPLE = 256 };
    size_t continued = 0;
    for (size_t i = 0; numbers->count >= SAMPLE && i < SAMPLE; i++)
        continued += numbers->data[i] >> 7;
    return continued >= SAMPLE / 4;
}

/* As wide_write() would have written them. */
static void split_numbers(const struct buffer *numbers, struct buffer pair[2])
{
    uint8_t *first = vec_reserve(&pair[0], numbers->count);
    uint8_t *later = vec_reserve(&pair[1], numbers->count);
    size_t continues = 0;
    for (const uint8_t *at = numbers->data, *end = at + numbers->count; at < end; at++) {
        uint8_t byte = *at;
        *first = *later = byte;
        first += !continues;
        later += continues;
        continues = byte >> 7;
    }
    pair[0].count = (size_t)(first - pair[0].data);
    pair[1].count = (size_t)(later - pair[1].data);
}

/* Puts the later bytes back among the first ones, which `numbers` holds. */
static bool join_numbers(struct buffer *numbers, const struct buffer *later_bytes)
{
    size_t size = numbers->count + later_bytes->count;
    vec_reserve(numbers, later_bytes->count + UNPACKED_PADDING);
    uint8_t *out = numbers->data, *end = out + size;
    const uint8_t *first = memmove(out + later_bytes->count, out, numbers->count);
    const uint8_t *later = later_bytes->data, *later_end = later + later_bytes->count;
    while (first < end) {
        uint8_t byte = *out++ = *first++;
        while (byte >> 7) {
            if (later == later_end)
                return false;
            byte = *out++ = *later++;
        }
    }
    memset(end, 0, UNPACKED_PADDING);
    numbers->count = size;
    return later == later_end;
}

void pack_streams(struct compressor *compressor, const struct streams *streams, struct buffer *out)
{
    const struct buffer *places = &streams->of[STREAM_TIME_PLACES];
    struct buffer split[2] = {0};
    if (is_worth_splitting(places))
        split_numbers(places, split);
    for (size_t i = 0; i < STREAM_TIME_PLACES; i++)
        pack(compressor, &streams->of[i], out);
    pack_at(TIMES_LEVEL, compressor, split[1].count ? &split[0] : places, out);
    pack_at(TIMES_LEVEL, compressor, &streams->of[STREAM_TIME_STEPS], out);
    if (split[1].count)
        pack_at(TIMES_LEVEL, compressor, &split[1], out);
    vec_free(&split[0]);
    vec_free(&split[1]);
}

bool unpack_streams(struct compressor *compressor, struct bytes in, enum stream first,
                    struct streams *streams)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        streams->of[stream].count = 0;
        if (stream < first)
            bytes_slice(&in, bytes_varint(&in));
        else if (!unpack(compressor, &in, &streams->of[stream]))
            return false;
    }
    if (!bytes_left(&in))
        return true;
    struct buffer later_bytes = {0};
    bool intact = unpack(compressor, &in, &later_bytes) && !bytes_left(&in) &&
                  join_numbers(&streams->of[STREAM_TIME_PLACES], &later_bytes);
    vec_free(&later_bytes);
    return intact;
}

void streams_append(struct streams *streams, const struct streams *more)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        if (more->of[i].count)
            buffer_append(&streams->of[i], more->of[i].data, more->of[i].count);
}

size_t streams_size(const struct streams *streams)
{
    size_t size = 0;
    for (size_t i = 0; i < STREAM_COUNT; i++)
        size += streams->of[i].count;
    return size;
}

void streams_free(struct streams *streams)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        vec_free(&streams->of[i]);
}
