/* An instruction's head is its size and its first three bytes, and the rest is its tail. A few
 * heads make up most of any code, and get a token of one byte. That takes a third less than zstd
 * alone, for which an instruction is too short a match. */
#include "store/pages/details.h"

enum {
    HEAD_BYTES = DETAIL_TAILS - DETAIL_HEADS,
    /* A token is a size, with or without this flag, or else the number of a head. */
    KEEPS_HEAD = 16,
    FIRST_KEPT_HEAD = 32,
    TOKENS = 256,
    /* In place of a last token: the block's instructions are the last ones of the block before. */
    SHARES_END = 0,
    HEAD_SLOT_BITS = 12,
    HEAD_SLOTS = 1 << HEAD_SLOT_BITS,
    /* Instructions are copied in this one size, so their buffers have as much to spare. */
    COPY_BYTES = 16,
};

static void add_to_word(uint8_t *word, uint32_t more)
{
    uint32_t value;
    memcpy(&value, word, sizeof value);
    value += more;
    memcpy(word, &value, sizeof value);
}

/* Makes x86 code more regular with a `sign` of 1, and undoes that with -1: the displacement that
 * the block has anyway becomes 0, and what looks like a RIP-relative operand becomes an offset. */
static void filter_block(const struct block *block, const uint8_t *sizes, uint8_t *code, int sign)
{
    if (block->isa >= ISA_A64)
        return;
    bool is_direct = block->flow == FLOW_DIRECT;
    uint8_t *end = code + block->size, *at = code;
    for (size_t i = 0; block->isa == ISA_X86_64 && i + is_direct < block->count; at += sizes[i++])
        for (size_t modrm = 1; modrm <= 3 && modrm + 5 <= sizes[i]; modrm++)
            if ((at[modrm] & 0xc7) == 0x05) {
                uint64_t next = block->offset + (size_t)(at - code) + sizes[i];
                add_to_word(at + modrm + 1, (uint32_t)next * (uint32_t)sign);
                break;
            }
    uint32_t change = (uint32_t)block->displacement * (uint32_t)-sign;
    if (is_direct && sizes[block->count - 1] > 4)
        add_to_word(end - 4, change);
    else if (is_direct)
        end[-1] = (uint8_t)(end[-1] + change);
}

static size_t tail_column(size_t size, bool is_last)
{
    return is_last ? DETAIL_LAST_TAILS : DETAIL_TAILS + MIN_OF(MAX_OF(size, 4) - 4, 2);
}

static size_t tail_size(size_t size)
{
    return MAX_OF(size, HEAD_BYTES) - HEAD_BYTES;
}

/* The size is in the top byte. */
static uint32_t head_at(const uint8_t *code, uint32_t size)
{
    uint32_t bytes;
    memcpy(&bytes, code, sizeof bytes);
    return size << 24 | (bytes & ((1U << 8 * MIN_OF(size, HEAD_BYTES)) - 1));
}

/* As after a jump into the middle of a block. */
static bool shares_end(const struct page_entry *entry, const struct page_entry *before,
                       bool with_code)
{
    const struct block *block = &entry->block, *longer = &before->block;
    return block->offset + block->size == longer->offset + longer->size &&
           block->count <= longer->count &&
           !memcmp(entry->detail.sizes, before->detail.sizes + longer->count - block->count,
                   block->count) &&
           (!with_code || !memcmp(entry->detail.code,
                                  before->detail.code + longer->size - block->size, block->size));
}

struct head_slot {
    uint32_t head;
    uint8_t uses;
    uint8_t token; /* 0 until it has one */
};

struct instruction_coder {
    /* Once half of the slots are taken, other heads all have the extra one, without uses. */
    struct head_slot slots[HEAD_SLOTS + 1];
    size_t taken;
    unsigned least_uses, next_token;
    struct buffer code;          /* filtered */
    vec(uint16_t) slot_numbers;  /* of each instruction */
    uint8_t *ends[DETAIL_TEXTS]; /* of the columns */
};

static uint16_t count_head(struct instruction_coder *coder, uint32_t head)
{
    uint32_t at = head * 0x9e3779b1U >> (32 - HEAD_SLOT_BITS);
    for (; unlikely(coder->slots[at].head != head); at = (at + 1) % HEAD_SLOTS) {
        if (coder->slots[at].head)
            continue;
        if (coder->taken == HEAD_SLOTS / 2)
            return HEAD_SLOTS;
        coder->taken++;
        coder->slots[at].head = head;
        break;
    }
    if (coder->slots[at].uses < UINT8_MAX)
        coder->slots[at].uses++;
    return (uint16_t)at;
}

static void survey_block(struct instruction_coder *coder, const struct page_entry *entry)
{
    const struct block *block = &entry->block;
    const uint8_t *sizes = entry->detail.sizes;
    uint8_t *code = coder->code.data + coder->code.count;
    memcpy(code, entry->detail.code, block->size);
    coder->code.count += block->size;
    filter_block(block, sizes, code, 1);
    for (size_t i = 0; i < block->count; code += sizes[i++])
        vec_push(&coder->slot_numbers, count_head(coder, head_at(code, sizes[i])));
}

/* The fewest uses for which there are enough tokens. */
static unsigned least_uses(const struct instruction_coder *coder)
{
    unsigned heads[UINT8_MAX + 1] = {0}, least = UINT8_MAX, kept = 0;
    for (size_t i = 0; i < HEAD_SLOTS; i++)
        if (coder->slots[i].uses > 1)
            heads[coder->slots[i].uses]++;
    while (least > 2 && (kept += heads[least]) + heads[least - 1] <= TOKENS - FIRST_KEPT_HEAD)
        least--;
    return least;
}

HOT void encode_instruction(struct instruction_coder *coder, const uint8_t *code, uint8_t size,
                            struct head_slot *slot, bool is_last)
{
    uint8_t token = slot->token;
    if (!token) {
        token = size;
        if (slot->uses >= coder->least_uses && coder->next_token < TOKENS) {
            slot->token = (uint8_t)coder->next_token++;
            token |= KEEPS_HEAD;
        }
        for (size_t i = 0; i < HEAD_BYTES; i++) {
            *coder->ends[DETAIL_HEADS + i] = code[i];
            coder->ends[DETAIL_HEADS + i] += i < size;
        }
    }
    *coder->ends[is_last ? DETAIL_LAST_TOKENS : DETAIL_TOKENS]++ = token;
    uint8_t **tails = &coder->ends[tail_column(size, is_last)];
    memcpy(*tails, code + HEAD_BYTES, COPY_BYTES - HEAD_BYTES);
    *tails += tail_size(size);
}

static void encode_code(const struct page_entry *entries, size_t count, const bool *shared,
                        struct buffer *columns)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += entries[i].block.size;
    struct instruction_coder coder = {.next_token = FIRST_KEPT_HEAD};
    coder.code.data = alloc_zeroed(bytes + COPY_BYTES, 1);
    vec_reserve(&coder.slot_numbers, bytes / 2);
    for (size_t i = 0; i < count; i++)
        if (!shared[i])
            survey_block(&coder, &entries[i]);
    coder.least_uses = least_uses(&coder);

    for (size_t i = DETAIL_LAST_TOKENS; i < DETAIL_TEXTS; i++)
        coder.ends[i] = vec_reserve(&columns[i], bytes + COPY_BYTES);
    const uint8_t *code = coder.code.data;
    const uint16_t *slot = coder.slot_numbers.data;
    for (size_t b = 0; b < count; b++) {
        if (shared[b]) {
            *coder.ends[DETAIL_LAST_TOKENS]++ = SHARES_END;
            continue;
        }
        const uint8_t *size = entries[b].detail.sizes, *last = size + entries[b].block.count - 1;
        for (; size <= last; code += *size++)
            encode_instruction(&coder, code, *size, &coder.slots[*slot++], size == last);
    }
    for (size_t i = DETAIL_LAST_TOKENS; i < DETAIL_TEXTS; i++)
        columns[i].count = (size_t)(coder.ends[i] - columns[i].data);
    vec_free(&coder.code);
    vec_free(&coder.slot_numbers);
}

void encode_instructions(const struct page_entry *entries, size_t count, struct buffer *columns)
{
    bool with_code = entries->detail.code;
    bool *shared = alloc_zeroed(count, sizeof *shared);
    for (size_t i = 1; i < count; i++)
        shared[i] = shares_end(&entries[i], &entries[i - 1], with_code);
    if (with_code)
        encode_code(entries, count, shared, columns);
    for (size_t i = 0; !with_code && i < count; i++) {
        const uint8_t *sizes = entries[i].detail.sizes;
        size_t last = entries[i].block.count - 1U;
        buffer_append(&columns[DETAIL_TOKENS], sizes, shared[i] ? 0 : last);
        vec_push(&columns[DETAIL_LAST_TOKENS], shared[i] ? SHARES_END : sizes[last]);
    }
    alloc_free(shared);
}

/* By token; 0 for a token that has none. */
struct kept_heads {
    uint32_t of[TOKENS];
    unsigned next_token;
};

static uint32_t decode_head(struct bytes *columns, struct kept_heads *heads, uint8_t token)
{
    if (token >= FIRST_KEPT_HEAD)
        return heads->of[token];
    uint32_t size = token % KEEPS_HEAD, head = size << 24;
    for (size_t i = 0; i < MIN_OF(size, HEAD_BYTES); i++)
        head |= (uint32_t)bytes_u8(&columns[DETAIL_HEADS + i]) << 8 * i;
    if (token & KEEPS_HEAD && heads->next_token < TOKENS)
        heads->of[heads->next_token++] = head;
    return head;
}

/* Replaces the block's tokens with its sizes. `code` has room for any sizes. */
static void decode_code(struct bytes *columns, struct kept_heads *heads, size_t count,
                        uint8_t *tokens, uint8_t *code)
{
    for (size_t i = 0; i < count; code += tokens[i++]) {
        uint32_t head = decode_head(columns, heads, tokens[i]);
        size_t size = tokens[i] = (uint8_t)(head >> 24);
        memcpy(code, &head, sizeof head);
        struct bytes *tails = &columns[tail_column(size, i == count - 1)];
        /* A copy of a fixed size takes no branch on the instruction's. */
        if (likely(bytes_left(tails) >= COPY_BYTES)) {
            memcpy(code + HEAD_BYTES, tails->at, COPY_BYTES);
            tails->at += tail_size(size);
        } else {
            bytes_copy(tails, code + HEAD_BYTES, tail_size(size));
        }
    }
}

bool decode_instructions(struct bytes *columns, bool has_code, const struct block *blocks,
                         size_t count, struct block_detail *details, struct arena *arena)
{
    struct kept_heads heads = {.next_token = FIRST_KEPT_HEAD};
    uint8_t sizes[MAX_BLOCK_INSTRUCTIONS];
    uint8_t code[MAX_BLOCK_INSTRUCTIONS * MAX_INSTRUCTION_BYTES + COPY_BYTES];
    for (size_t i = 0; i < count; i++) {
        const struct block *block = &blocks[i];
        if ((sizes[block->count - 1] = bytes_u8(&columns[DETAIL_LAST_TOKENS])) == SHARES_END) {
            if (!i || block->count > block[-1].count)
                return false;
            details[i].sizes = details[i - 1].sizes + block[-1].count - block->count;
            if (!sizes_fit(block, details[i].sizes))
                return false;
            details[i].code = has_code ? details[i - 1].code + block[-1].size - block->size : NULL;
            continue;
        }
        bytes_copy(&columns[DETAIL_TOKENS], sizes, block->count - 1U);
        if (has_code)
            decode_code(columns, &heads, block->count, sizes, code);
        if (!sizes_fit(block, sizes))
            return false;
        uint8_t *kept = arena_alloc(arena, block->count + (has_code ? block->size : 0U));
        details[i].sizes = memcpy(kept, sizes, block->count);
        if (has_code) {
            filter_block(block, sizes, code, -1);
            details[i].code = memcpy(kept + block->count, code, block->size);
        }
    }
    return true;
}
