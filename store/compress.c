#include "store/compress.h"

#include <zstd.h>

/* Level 5 saves a tenth of the size, at three times the cost. Cycle counts are mostly noise, in
 * which a search for matches finds little. */
enum { USUAL_LEVEL = 3, TIME_STEPS_LEVEL = 1, QUICK_LEVEL = -3 };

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

static void pack_at(int level, struct compressor *compressor, const struct buffer *data,
                    struct buffer *out)
{
    if (!data->count) {
        buffer_varint(out, 0);
        return;
    }
    if (!compressor->packing) {
        compressor->packing = alloc_adopt(ZSTD_createCCtx(), release_packing);
        ZSTD_CCtx_setParameter(compressor->packing, ZSTD_c_checksumFlag, 1);
    }
    ZSTD_CCtx_setParameter(compressor->packing, ZSTD_c_compressionLevel, level);
    struct buffer *frame = &compressor->scratch;
    vec_reserve(frame, ZSTD_compressBound(data->count));
    size_t size =
        ZSTD_compress2(compressor->packing, frame->data, frame->capacity, data->data, data->count);
    if (ZSTD_isError(size)) /* with room for the bound, only a lack of memory */
        out_of_memory();
    buffer_varint(out, size);
    buffer_append(out, frame->data, size);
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

void pack_streams(struct compressor *compressor, const struct streams *streams, struct buffer *out)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        pack_at(i == STREAM_TIME_STEPS ? TIME_STEPS_LEVEL : USUAL_LEVEL, compressor,
                &streams->of[i], out);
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
