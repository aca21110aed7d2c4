/* Writing bytes to a growing buffer, and reading untrusted ones through a checked cursor.
 * Fixed-width integers are little-endian; varints are LEB128, signed ones zigzag-coded. */
#ifndef STORE_BASE_BYTES_H
#define STORE_BASE_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "store/base/vec.h"

enum { MAX_VARINT_BYTES = 10 };

/* Works with the vec_ macros. */
struct buffer {
    uint8_t *data;
    size_t count, capacity;
};

/* Writes without a check for room, and returns the end. */
static inline uint8_t *varint_write(uint8_t *out, uint64_t value)
{
    for (; unlikely(value >= 0x80); value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    vec_reserve(buffer, size);
    if (size)
        memcpy(buffer->data + buffer->count, data, size);
    buffer->count += size;
}

static inline void buffer_varint(struct buffer *buffer, uint64_t value)
{
    vec_reserve(buffer, MAX_VARINT_BYTES);
    buffer->count = (size_t)(varint_write(buffer->data + buffer->count, value) - buffer->data);
}

static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ (0 - (value & 1)));
}

static inline void buffer_signed(struct buffer *buffer, int64_t value)
{
    buffer_varint(buffer, zigzag(value));
}

/* Its size, then its bytes. */
static inline void buffer_sized(struct buffer *buffer, const struct buffer *data)
{
    buffer_varint(buffer, data->count);
    buffer_append(buffer, data->data, data->count);
}

/* With its terminator. */
static inline void buffer_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text) + 1);
}

/* A read past the end gives zero and sets `overrun`, so a parser checks once, after a record. */
struct bytes {
    const uint8_t *at, *end;
    bool overrun;
};

static inline struct bytes bytes_of(const void *data, size_t size)
{
    const uint8_t *start = size ? data : (const void *)"";
    return (struct bytes){start, start + size, false};
}

static inline size_t bytes_left(const struct bytes *bytes)
{
    return (size_t)(bytes->end - bytes->at);
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *bytes_take(struct bytes *bytes, uint64_t size)
{
    if (unlikely(size > bytes_left(bytes))) {
        bytes->at = bytes->end;
        bytes->overrun = true;
        return NULL;
    }
    bytes->at += size;
    return bytes->at - size;
}

/* The next `size` bytes as a cursor of their own. */
static inline struct bytes bytes_slice(struct bytes *bytes, uint64_t size)
{
    const uint8_t *start = bytes_take(bytes, size);
    return start ? bytes_of(start, size) : (struct bytes){bytes->end, bytes->end, true};
}

static inline void bytes_copy(struct bytes *bytes, void *out, size_t size)
{
    if (size <= bytes_left(bytes))
        memcpy(out, bytes->at, size);
    else
        memset(out, 0, size);
    bytes_take(bytes, size);
}

static inline uint64_t bytes_integer(struct bytes *bytes, size_t size)
{
    const uint8_t *start = bytes_take(bytes, size);
    uint64_t value = 0;
    if (start)
        memcpy(&value, start, size);
    return value;
}

static inline uint8_t bytes_u8(struct bytes *bytes)
{
    return (uint8_t)bytes_integer(bytes, 1);
}

static inline uint16_t bytes_u16(struct bytes *bytes)
{
    return (uint16_t)bytes_integer(bytes, 2);
}

static inline uint32_t bytes_u32(struct bytes *bytes)
{
    return (uint32_t)bytes_integer(bytes, 4);
}

static inline uint64_t bytes_u64(struct bytes *bytes)
{
    return bytes_integer(bytes, 8);
}

static inline uint64_t bytes_varint(struct bytes *bytes)
{
    if (likely(bytes->at < bytes->end && *bytes->at < 0x80))
        return *bytes->at++;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && bytes->at < bytes->end; shift += 7) {
        uint8_t byte = *bytes->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    bytes->overrun = true;
    return 0;
}

static inline int64_t bytes_signed(struct bytes *bytes)
{
    return unzigzag(bytes_varint(bytes));
}

/* Appends what buffer_sized() wrote. */
static inline void bytes_sized(struct bytes *bytes, struct buffer *out)
{
    struct bytes data = bytes_slice(bytes, bytes_varint(bytes));
    buffer_append(out, data.at, bytes_left(&data));
}

/* A terminated string inside the bytes; "" on overrun. */
static inline const char *bytes_text(struct bytes *bytes)
{
    size_t length = strnlen((const char *)bytes->at, bytes_left(bytes));
    const uint8_t *text = bytes_take(bytes, length + 1);
    return text ? (const char *)text : "";
}

#endif
