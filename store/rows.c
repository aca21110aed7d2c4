#include "store/rows.h"

#include <xxhash.h>

#include "store/codec.h"

enum { MOVED_BIT = 34 };

static uint64_t hash_bytes(struct bytes bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.at, bytes_left(&bytes), seed);
}

uint64_t chunk_checksum(const struct chunk_row *chunk, struct bytes payload, struct bytes stack_ops)
{
    const uint64_t fields[] = {chunk->id,          chunk->thread,       chunk->ordinal,
                               chunk->first_index, chunk->instructions, chunk->first_tsc,
                               chunk->last_tsc,    chunk->events,       chunk->frame};
    return hash_bytes(stack_ops, hash_bytes(payload, XXH3_64bits(fields, sizeof fields))) >> 1;
}

/* 31 bits, which SQLite stores in four bytes. */
static uint32_t short_checksum(uint64_t hash)
{
    return (uint32_t)(hash >> 33);
}

uint32_t frame_checksum(const struct frame_row *row)
{
    const struct call *call = &row->call;
    const uint64_t fields[] = {
        row->frame.row, row->parent,       frame_row_flags(row), row->frame.return_address,
        call->thread,   call->function,    call->index,          call->end_index,
        call->ns,       call->duration_ns, call->instructions};
    return short_checksum(XXH3_64bits(fields, sizeof fields));
}

uint32_t function_checksum(const struct function_row *row)
{
    const uint64_t fields[] = {row->id, row->module, row->offset, row->role};
    return short_checksum(
        hash_bytes(bytes_of(row->name, strlen(row->name)), XXH3_64bits(fields, sizeof fields)));
}

uint32_t frame_row_flags(const struct frame_row *row)
{
    const struct call *call = &row->call;
    return frame_flags(&row->frame) | (call->moved ? FRAME_FLAG_MOVED : 0U) |
           (call->complete ? FRAME_FLAG_COMPLETE
                           : (uint32_t)call->shortfall << FRAME_SHORTFALL_SHIFT);
}

void frame_row_set_flags(struct frame_row *row, uint32_t flags)
{
    frame_set_flags(&row->frame, flags);
    row->call.kind = row->frame.shape.kind;
    row->call.entered = row->frame.entered;
    row->call.complete = flags & FRAME_FLAG_COMPLETE;
    row->call.shortfall = flags >> FRAME_SHORTFALL_SHIFT & 7;
    row->call.moved = flags & FRAME_FLAG_MOVED;
    row->call.continued = row->frame.continued;
}

void slowest_calls_encode(const struct call *calls, size_t count, struct buffer *out)
{
    size_t start = out->count;
    struct call before = {0};
    for (const struct call *call = calls; call < calls + count; before = *call++) {
        buffer_varint(out, (uint64_t)call->moved << MOVED_BIT | (uint64_t)call->thread << 2 |
                               call->kind);
        buffer_signed(out, (int64_t)(call->index - before.index));
        buffer_varint(out, call->instructions);
        buffer_varint(out, call->end_index - call->index - call->instructions);
        buffer_signed(out, (int64_t)(call->ns - before.ns));
        buffer_varint(out, call->duration_ns);
        buffer_varint(out, call->caller);
    }
    uint32_t checksum = count ? XXH32(out->data + start, out->count - start, calls->function) : 0;
    buffer_append(out, &checksum, sizeof checksum);
}

int slowest_calls_decode(struct bytes in, uint32_t function, struct call calls[SLOWEST_CALLS_KEPT])
{
    struct bytes list = bytes_slice(&in, bytes_left(&in) - sizeof(uint32_t));
    if (list.overrun || bytes_u32(&in) != XXH32(list.at, bytes_left(&list), function))
        return -1;
    int count = 0;
    struct call call = {.function = function, .entered = true, .complete = true};
    while (count < SLOWEST_CALLS_KEPT && bytes_left(&list) && !list.overrun) {
        uint64_t thread_and_kind = bytes_varint(&list);
        call.thread = (uint32_t)(thread_and_kind >> 2);
        call.kind = thread_and_kind & 3;
        call.moved = thread_and_kind >> MOVED_BIT;
        call.index += (uint64_t)bytes_signed(&list);
        call.instructions = bytes_varint(&list);
        call.end_index = call.index + call.instructions + bytes_varint(&list);
        call.ns += (uint64_t)bytes_signed(&list);
        call.duration_ns = bytes_varint(&list);
        call.caller = (uint32_t)bytes_varint(&list);
        calls[count++] = call;
    }
    return list.overrun || bytes_left(&list) ? -1 : count;
}
