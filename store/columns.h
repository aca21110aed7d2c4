/* A blob of columns: their number, their sizes, and their bytes. pack_columns() gives each column
 * its own entropy code, so like values belong together. */
#ifndef STORE_COLUMNS_H
#define STORE_COLUMNS_H

#include "store/base/bytes.h"

/* Releases the columns. */
void columns_join(struct buffer *columns, size_t count, struct buffer *out);

/* False unless the blob is exactly so many columns. */
bool columns_split(struct bytes in, struct bytes *columns, size_t count);

/* Whether each has been read exactly to its end. */
bool columns_ended(const struct bytes *columns, size_t count);

/* A wide number takes two columns: one for its first byte, which is mostly noise, and one for the
 * others, which are not. */
static inline void wide_write(struct buffer pair[2], uint64_t value)
{
    vec_push(&pair[0], (uint8_t)(value < 0x80 ? value : value | 0x80));
    if (value >= 0x80)
        buffer_varint(&pair[1], value >> 7);
}

static inline uint64_t wide_read(struct bytes pair[2])
{
    uint64_t first = bytes_u8(&pair[0]);
    return first < 0x80 ? first : (first & 0x7f) | bytes_varint(&pair[1]) << 7;
}

#endif
