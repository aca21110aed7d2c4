#include "store/columns.h"

void columns_join(struct buffer *columns, size_t count, struct buffer *out)
{
    buffer_varint(out, count);
    for (size_t i = 0; i < count; i++)
        buffer_varint(out, columns[i].count);
    for (size_t i = 0; i < count; i++) {
        buffer_append(out, columns[i].data, columns[i].count);
        vec_free(&columns[i]);
    }
}

bool columns_split(struct bytes in, struct bytes *columns, size_t count)
{
    bool expected = bytes_varint(&in) == count;
    struct bytes sizes = in;
    for (size_t i = 0; i < count; i++)
        bytes_varint(&in);
    for (size_t i = 0; i < count; i++)
        columns[i] = bytes_slice(&in, bytes_varint(&sizes));
    return expected && !in.overrun && !bytes_left(&in);
}

bool columns_ended(const struct bytes *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (columns[i].overrun || bytes_left(&columns[i]))
            return false;
    return true;
}
