/* Blobs made of zstd frames. A zeroed compressor is ready; one thread at a time uses it. */
#ifndef STORE_COMPRESS_H
#define STORE_COMPRESS_H

#include "store/codec.h"

enum {
    MAX_UNPACKED_BYTES = 1 << 28,
    /* Unpacked data is followed by this many readable bytes, for reads of whole words. */
    UNPACKED_PADDING = 16,
};

struct compressor {
    struct ZSTD_CCtx_s *packing;
    struct ZSTD_DCtx_s *unpacking;
    struct buffer scratch;
};

void compressor_release(struct compressor *compressor);

/* Appends the size of a zstd frame and the frame, which has a checksum. Empty data takes a byte. */
void pack(struct compressor *compressor, const struct buffer *data, struct buffer *out);

/* The same, for data that is soon replaced. */
void pack_quickly(struct compressor *compressor, const struct buffer *data, struct buffer *out);

/* The same, for the result of columns_join(). */
void pack_columns(struct compressor *compressor, const struct buffer *data, struct buffer *out);

/* Replaces the contents of `out`. False if the frame is damaged. */
bool unpack(struct compressor *compressor, struct bytes *in, struct buffer *out);

void pack_streams(struct compressor *compressor, const struct streams *streams, struct buffer *out);

/* Reads a whole payload. The streams before `first`, which is no stream of times, are left empty.
 */
bool unpack_streams(struct compressor *compressor, struct bytes in, enum stream first,
                    struct streams *streams);

void streams_append(struct streams *streams, const struct streams *more);
size_t streams_size(const struct streams *streams);
void streams_free(struct streams *streams);

#endif
