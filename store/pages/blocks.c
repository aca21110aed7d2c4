#include "store/base/map.h"
#include "store/columns.h"
#include "store/pages.h"

enum { MAX_PAGE_BLOCKS = ISA_COUNT << PAGE_BITS, RECENT_TARGETS = 1024, SHAPE_BYTES = 3 };

enum column { HEADER, FUNCTIONS, CALLS, KINDS, COUNTS, SIZES, GAPS, DISTANCES, JUMPS, COLUMNS };

/* A block's kind: the number of its shape, and which other fields it has. */
enum {
    HAS_GAP = 1,
    CHANGES_FUNCTION = 2,
    LEADS_TO_BLOCK = 4,
    SHARES_TARGET = 8,
    SHAPE_SHIFT = 4,
};

/* The fields that most blocks have in common with many others. */
static uint32_t shape_of(const struct block *block)
{
    return (uint32_t)(block->isa | block->target_isa << 3 | block->conditional << 6 |
                      block->effect << 8 | block->role << 11 | block->class << 16 |
                      block->flow << 20);
}

/* False if it is impossible. */
static bool set_shape(struct block *block, uint32_t shape)
{
    block->isa = shape & 7;
    block->target_isa = shape >> 3 & 7;
    block->conditional = shape >> 6 & 1;
    block->effect = shape >> 8 & 7;
    block->role = shape >> 11 & 31;
    block->class = shape >> 16 & 15;
    block->flow = shape >> 20 & 3;
    return block->isa < ISA_COUNT && block->target_isa < ISA_COUNT &&
           block->effect <= EFFECT_TRAP_RETURN && block->role < ROLE_COUNT &&
           block->class < CLASS_COUNT;
}

static uint64_t end_of(const struct block *block)
{
    return block->offset + block->size;
}

static uint64_t target_of(const struct block *block)
{
    return end_of(block) + (uint64_t)(int64_t)block->displacement;
}

/* Blocks of Arm's fixed-width instructions have exactly this size, and others about it. */
static int64_t expected_size(const struct block *block)
{
    return INT64_C(4) * block->count;
}

struct block_encoder {
    struct buffer columns[COLUMNS];
    vec(uint32_t) shapes;
    /* Numbers of blocks. They are guesses, to be checked. */
    uint16_t by_offset[1 << PAGE_BITS], by_target[RECENT_TARGETS];
};

static size_t shape_number(struct block_encoder *encoder, uint32_t shape)
{
    for (size_t i = 0; i < encoder->shapes.count; i++)
        if (encoder->shapes.data[i] == shape)
            return i;
    vec_push(&encoder->shapes, shape);
    buffer_append(&encoder->columns[HEADER], &shape, SHAPE_BYTES);
    return encoder->shapes.count - 1;
}

/* Returns the flag for the block's kind. */
static unsigned encode_target(struct block_encoder *encoder, const struct page_entry *entries,
                              size_t number)
{
    struct buffer *columns = encoder->columns;
    const struct block *block = &entries[number].block;
    uint64_t target = target_of(block);
    size_t other = encoder->by_offset[target % COUNT_OF(encoder->by_offset)];
    if (entries[other].block.offset == target) {
        buffer_signed(&columns[DISTANCES], (int64_t)(other - number));
        return LEADS_TO_BLOCK;
    }
    uint16_t *slot = &encoder->by_target[map_hash(target) % RECENT_TARGETS];
    other = *slot;
    *slot = (uint16_t)number;
    if (other < number && target_of(&entries[other].block) == target &&
        entries[other].block.flow == FLOW_DIRECT) {
        buffer_varint(&columns[DISTANCES], number - other);
        return SHARES_TARGET;
    }
    buffer_signed(&columns[block->class == CLASS_CALL ? CALLS : JUMPS], block->displacement);
    return 0;
}

void page_encode_blocks(uint64_t id, const struct page_entry *entries, size_t count,
                        struct buffer *out)
{
    struct block_encoder encoder = {0};
    struct buffer *columns = encoder.columns;
    for (size_t i = 0; i < count; i++)
        encoder.by_offset[entries[i].block.offset % COUNT_OF(encoder.by_offset)] = (uint16_t)i;
    buffer_varint(&columns[HEADER], id);
    for (size_t i = KINDS; i < COLUMNS; i++)
        vec_reserve(&columns[i], count);

    const struct block none = {0}, *before = &none;
    for (size_t i = 0; i < count; before = &entries[i++].block) {
        const struct block *block = &entries[i].block;
        size_t kind = shape_number(&encoder, shape_of(block)) << SHAPE_SHIFT;
        if (block->offset != end_of(before)) {
            kind |= HAS_GAP;
            buffer_signed(&columns[GAPS], end_of(block) == end_of(before)
                                              ? 0
                                              : (int64_t)(block->offset - end_of(before)));
        }
        if (block->function != before->function) {
            kind |= CHANGES_FUNCTION;
            buffer_signed(&columns[FUNCTIONS], (int64_t)block->function - before->function);
        }
        if (block->flow == FLOW_DIRECT)
            kind |= encode_target(&encoder, entries, i);
        buffer_varint(&columns[KINDS], kind);
        vec_push(&columns[COUNTS], block->count);
        buffer_signed(&columns[SIZES], block->size - expected_size(block));
    }
    vec_free(&encoder.shapes);
    columns_join(columns, COLUMNS, out);
}

/* A block's target that depends on another block, which may not be decoded yet. */
struct reference {
    uint32_t block;
    bool leads_to_block;
};

struct block_decoder {
    struct bytes *columns;
    vec(struct block) shapes;
    struct reference *references; /* with room for all blocks */
    size_t reference_count;
};

static bool add_shape(struct block_decoder *decoder)
{
    vec_push(&decoder->shapes, (struct block){0});
    return set_shape(vec_last(&decoder->shapes),
                     (uint32_t)bytes_integer(&decoder->columns[HEADER], SHAPE_BYTES));
}

HOT bool decode_block(struct block_decoder *decoder, const struct block *before, uint32_t number,
                      struct block *block)
{
    struct bytes *columns = decoder->columns;
    uint64_t kind = bytes_varint(&columns[KINDS]), shape = kind >> SHAPE_SHIFT;
    if (unlikely(shape >= decoder->shapes.count) &&
        (shape > decoder->shapes.count || !add_shape(decoder)))
        return false;
    *block = decoder->shapes.data[shape];
    block->count = bytes_u8(&columns[COUNTS]);
    block->size = (uint16_t)((uint16_t)bytes_signed(&columns[SIZES]) + expected_size(block));
    block->offset = end_of(before);
    if (kind & HAS_GAP) {
        int64_t gap = bytes_signed(&columns[GAPS]);
        block->offset += (uint64_t)(gap ? gap : -block->size);
    }
    block->function = before->function;
    if (kind & CHANGES_FUNCTION)
        block->function += (uint32_t)bytes_signed(&columns[FUNCTIONS]);

    bool is_direct = block->flow == FLOW_DIRECT, refers = kind & (LEADS_TO_BLOCK | SHARES_TARGET);
    decoder->references[decoder->reference_count] =
        (struct reference){number, kind & LEADS_TO_BLOCK};
    decoder->reference_count += refers;
    if (is_direct > refers)
        block->displacement =
            (int32_t)bytes_signed(&columns[block->class == CLASS_CALL ? CALLS : JUMPS]);
    return is_direct >= refers;
}

static bool resolve(struct reference reference, uint64_t distance, struct block *blocks,
                    size_t count)
{
    bool leads = reference.leads_to_block;
    uint64_t other = reference.block + (leads ? (uint64_t)unzigzag(distance) : -distance);
    if (other >= (leads ? count : reference.block))
        return false;
    uint64_t target = leads ? blocks[other].offset : target_of(&blocks[other]);
    blocks[reference.block].displacement = (int32_t)(target - end_of(&blocks[reference.block]));
    return true;
}

static bool decode_columns(struct bytes *columns, struct block *blocks, size_t count)
{
    struct block_decoder decoder = {
        columns, .references = alloc_resize(NULL, count, sizeof(struct reference))};
    const struct block none = {0}, *before = &none;
    bool ok = true;
    for (uint32_t i = 0; ok && i < count; before = &blocks[i++])
        ok = decode_block(&decoder, before, i, &blocks[i]);
    for (size_t i = 0; ok && i < decoder.reference_count; i++)
        ok = resolve(decoder.references[i], bytes_varint(&columns[DISTANCES]), blocks, count);
    vec_free(&decoder.shapes);
    alloc_free(decoder.references);
    return ok && columns_ended(columns, COLUMNS);
}

static bool decode_format_1(struct bytes *in, struct block *blocks, size_t count)
{
    const struct block none = {0}, *before = &none;
    for (struct block *block = blocks; block < blocks + count; before = block++) {
        block->offset = end_of(before) + (uint64_t)bytes_signed(in);
        block->function = before->function + (uint32_t)bytes_signed(in);
        if (!set_shape(block, (uint32_t)bytes_integer(in, SHAPE_BYTES)))
            return false;
        block->count = bytes_u8(in);
        block->size = (uint16_t)bytes_varint(in);
        if (block->flow == FLOW_DIRECT)
            block->displacement = (int32_t)bytes_signed(in);
    }
    return columns_ended(in, 1);
}

static bool belong_to_page(uint64_t id, const struct block *blocks, size_t count)
{
    for (const struct block *block = blocks; block < blocks + count; block++) {
        if (!block->function || !block->count || block->size < block->count ||
            page_id((uint32_t)(id >> 32), block->offset) != id)
            return false;
        if (block > blocks && (block->offset < block[-1].offset ||
                               (block->offset == block[-1].offset && block->isa <= block[-1].isa)))
            return false;
    }
    return true;
}

struct block *page_decode_blocks(int format, uint64_t id, struct bytes in, struct arena *arena,
                                 size_t *count)
{
    struct bytes columns[COLUMNS] = {in};
    if ((format > 1 && !columns_split(in, columns, COLUMNS)) ||
        bytes_varint(&columns[HEADER]) != id)
        return NULL;
    *count = format > 1 ? bytes_left(&columns[COUNTS]) : bytes_varint(&columns[HEADER]);
    if (!*count || *count > MIN_OF(MAX_PAGE_BLOCKS, bytes_left(&in)))
        return NULL;
    struct block *blocks = arena_alloc(arena, *count * sizeof *blocks);
    bool ok = format > 1 ? decode_columns(columns, blocks, *count)
                         : decode_format_1(columns, blocks, *count);
    return ok && belong_to_page(id, blocks, *count) ? blocks : NULL;
}
