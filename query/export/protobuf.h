/* Appends the fields of protobuf messages. */
#ifndef QUERY_EXPORT_PROTOBUF_H
#define QUERY_EXPORT_PROTOBUF_H

#include "store/base/bytes.h"

static inline void put_number(struct buffer *out, unsigned field, uint64_t value)
{
    buffer_varint(out, field << 3);
    buffer_varint(out, value);
}

static inline void put_bytes(struct buffer *out, unsigned field, const void *data, size_t size)
{
    buffer_varint(out, field << 3 | 2);
    buffer_varint(out, size);
    buffer_append(out, data, size);
}

static inline void put_text(struct buffer *out, unsigned field, const char *text)
{
    put_bytes(out, field, text, strlen(text));
}

/* Empties `message`. */
static inline void put_message(struct buffer *out, unsigned field, struct buffer *message)
{
    put_bytes(out, field, message->data, message->count);
    message->count = 0;
}

#endif
