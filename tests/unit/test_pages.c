/* Pages and streams must give back what went in, also for code that no compiler writes. */
#include <stdlib.h>

#include "store/compress.h"
#include "store/pages/details.h"
#include "tests/unit/support.h"

enum { SEEDS = 60, CHANGES = 20, MOST_BLOCKS = 1500, MODULE = 3, FIRST_OFFSET = 5 << PAGE_BITS };

static unsigned chance;

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&chance) % limit;
}

/* Bytes below 8 often look like RIP-relative operands, and make heads that repeat. */
static void fill_block(struct page_entry *entry, unsigned byte_values, struct arena *arena)
{
    struct block *block = &entry->block;
    block->count = (uint8_t)(1 + below(below(50) ? 6 : MAX_BLOCK_INSTRUCTIONS));
    uint8_t *sizes = arena_alloc(arena, block->count);
    block->size = 0;
    for (size_t i = 0; i < block->count; block->size += sizes[i++])
        sizes[i] = (uint8_t)(1 + below(MAX_INSTRUCTION_BYTES));
    uint8_t *code = arena_alloc(arena, block->size);
    for (size_t i = 0; i < block->size; i++)
        code[i] = (uint8_t)below(byte_values);
    entry->detail = (struct block_detail){sizes, byte_values > 1 ? code : NULL};
}

/* The block before without its first instruction, and at times with another first byte. */
static void share_end(struct page_entry *entry, struct arena *arena)
{
    *entry = entry[-1];
    uint8_t skipped = *entry->detail.sizes++;
    entry->block.offset += skipped;
    entry->block.size -= skipped;
    entry->block.count--;
    if (!entry->detail.code)
        return;
    uint8_t *code = arena_copy(arena, entry->detail.code + skipped, entry->block.size);
    code[0] ^= !below(4);
    entry->detail.code = code;
}

static size_t make_page(struct page_entry *entries, struct arena *arena)
{
    static const unsigned byte_values[] = {1, 8, 8, 256};
    unsigned values = byte_values[below(COUNT_OF(byte_values))];
    size_t count = 1 + below(MOST_BLOCKS);
    for (struct page_entry *entry = entries; entry < entries + count; entry++) {
        const struct block *before = entry > entries ? &entry[-1].block : NULL;
        if (before && before->count > 1 && !below(8)) {
            share_end(entry, arena);
            continue;
        }
        entry->block = (struct block){.offset = !before ? FIRST_OFFSET
                                                : before->size < 40 && below(2)
                                                    ? before->offset + before->size
                                                    : before->offset + 1 + below(20),
                                      .function = 1 + below(3),
                                      .isa = (uint8_t)below(ISA_COUNT),
                                      .class = (uint8_t)below(4),
                                      .flow = (uint8_t)below(4),
                                      .role = (uint8_t)below(2),
                                      .conditional = below(2)};
        fill_block(entry, values, arena);
    }
    for (struct page_entry *entry = entries; entry < entries + count; entry++) {
        struct block *block = &entry->block;
        uint64_t target = below(2)   ? entries[below((unsigned)count)].block.offset
                          : below(2) ? below(20)
                                     : below(INT32_MAX);
        if (block->flow == FLOW_DIRECT)
            block->displacement = (int32_t)(target - block->offset - block->size);
    }
    return count;
}

static struct bytes through_zstd(struct buffer *plain)
{
    struct compressor compressor = {0};
    struct buffer packed = {0};
    pack_columns(&compressor, plain, &packed);
    struct bytes in = bytes_of(packed.data, packed.count);
    assert_true(unpack(&compressor, &in, plain));
    vec_free(&packed);
    compressor_release(&compressor);
    return bytes_of(plain->data, plain->count);
}

static void assert_same_entry(const struct block *block, const struct block_detail *detail,
                              const struct page_entry *entry)
{
    assert_memory_equal(block, &entry->block, offsetof(struct block, conditional) + 1);
    assert_memory_equal(detail->sizes, entry->detail.sizes, block->count);
    assert_int_equal(!detail->code, !entry->detail.code);
    if (detail->code)
        assert_memory_equal(detail->code, entry->detail.code, block->size);
}

static void pages_give_back_their_blocks(void **state)
{
    (void)state;
    static struct page_entry entries[MOST_BLOCKS];
    const uint64_t id = page_id(MODULE, FIRST_OFFSET);
    for (unsigned seed = 0; seed < SAMPLED(SEEDS); seed++) {
        struct arena arena = {0};
        struct buffer plain = {0};
        chance = seed;
        size_t count = make_page(entries, &arena), decoded;
        page_encode_blocks(id, entries, count, &plain);
        struct bytes in = through_zstd(&plain);
        assert_null(page_decode_blocks(STORE_FORMAT_VERSION, id + 1, in, &arena, &decoded));
        const struct block *blocks =
            page_decode_blocks(STORE_FORMAT_VERSION, id, in, &arena, &decoded);
        assert_non_null(blocks);
        assert_int_equal(decoded, count);

        plain.count = 0;
        page_encode_details(id, entries, count, &plain, NULL);
        in = through_zstd(&plain);
        const struct block_detail *details =
            page_decode_details(STORE_FORMAT_VERSION, id, in, blocks, count, false, &arena);
        assert_non_null(details);
        for (size_t i = 0; i < count; i++)
            assert_same_entry(&blocks[i], &details[i], &entries[i]);
        assert_null(
            page_decode_details(STORE_FORMAT_VERSION, id, in, blocks, count - 1, false, &arena));
        /* Whatever a changed byte gives, it stays within the page. */
        for (int i = 0; i < CHANGES; i++) {
            uint8_t *byte = &plain.data[below((unsigned)plain.count)], was = *byte;
            *byte = (uint8_t)below(256);
            details =
                page_decode_details(STORE_FORMAT_VERSION, id, in, blocks, count, false, &arena);
            for (size_t b = 0; details && b < count; b++)
                assert_true(sizes_fit(&blocks[b], details[b].sizes));
            *byte = was;
        }
        vec_free(&plain);
        arena_free(&arena);
    }
}

static void payloads_give_back_their_time_places(void **state)
{
    (void)state;
    struct compressor compressor = {0};
    struct streams written = {0}, read = {0};
    struct buffer payload = {0}, *places = &written.of[STREAM_TIME_PLACES];
    for (unsigned seed = 0; seed < SAMPLED(SEEDS); seed++) {
        chance = seed;
        places->count = payload.count = 0;
        for (unsigned count = 1 + below(600), bits = 1 + below(26); count--;)
            buffer_varint(places, below(1U << bits));
        pack_streams(&compressor, &written, &payload);
        struct bytes in = bytes_of(payload.data, payload.count);
        assert_true(unpack_streams(&compressor, in, STREAM_FLOW, &read));
        assert_int_equal(read.of[STREAM_TIME_PLACES].count, places->count);
        assert_memory_equal(read.of[STREAM_TIME_PLACES].data, places->data, places->count);
        in.end--;
        assert_false(unpack_streams(&compressor, in, STREAM_FLOW, &read));
    }
    vec_free(&payload);
    streams_free(&written);
    streams_free(&read);
    compressor_release(&compressor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pages_give_back_their_blocks),
        cmocka_unit_test(payloads_give_back_their_time_places),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
