#include "store/rows.h"

#include <xxhash.h>

#include "store/codec.h"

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
