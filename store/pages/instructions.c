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
    BLOCK_ROOM = MAX_BLOCK_INSTRUCTIONS * MAX_INSTRUCTION_BYTES + HEAD_BYTES + COPY_BYTES,
};

static void add_to_word(uint8_t *word, uint32_t more)
{
    uint32_t value;
    memcpy(&value, word, sizeof value);
    value += more;
    memcpy(word, &value, sizeof value);
}

/* The two filters make x86 code more regular with a `sign` of 1, and undo that with -1. Here, what
 * looks like a RIP-relative operand becomes an offset; `end` is that of the instruction's end. */
HOT void filter_operand(uint8_t *code, uint32_t size, uint64_t end, int sign)
{
    /* By size: the top bits of those among the bytes 1 to 3 that have four more after them. */
    static const uint32_t may_be_modrm[MAX_INSTRUCTION_BYTES + 1] = {
        [6] = 0x8000, 0x808000, [8 ... MAX_INSTRUCTION_BYTES] = 0x80808000};
    uint32_t bytes;
    memcpy(&bytes, code, sizeof bytes);
    bytes = (bytes & 0xc7c7c7c7) ^ 0x05050505;
    uint32_t zeros = ~(((bytes & 0x7f7f7f7f) + 0x7f7f7f7f) | bytes) & may_be_modrm[size];
    if (unlikely(zeros))
        add_to_word(code + __builtin_ctz(zeros) / 8 + 1, (uint32_t)end * (uint32_t)sign);
}

/* And in a block's last instruction, the displacement that the block has anyway becomes 0. */
HOT void filter(const struct block *block, uint8_t *code, uint32_t size, uint64_t end, bool is_last,
                int sign)
{
    uint32_t change = (uint32_t)block->displacement * (uint32_t)-sign;
    if (!is_last || block->flow != FLOW_DIRECT) {
        if (block->isa == ISA_X86_64)
            filter_operand(code, size, end, sign);
    } else if (block->isa < ISA_A64 && size > 4) {
        add_to_word(code + size - 4, change);
    } else if (block->isa < ISA_A64 && size) {
        code[size - 1] = (uint8_t)(code[size - 1] + change);
    }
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
    uint64_t end = block->offset;
    for (size_t i = 0; i < block->count; code += sizes[i++]) {
        filter(block, code, sizes[i], end += sizes[i], i + 1 == block->count, 1);
        vec_push(&coder->slot_numbers, count_head(coder, head_at(code, sizes[i])));
    }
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

/* It reads a copy of the columns with room for a block after it, and so checks only between blocks
 * that it is within them. Nothing branches on a token, which no processor could predict. */
struct instruction_decoder {
    const uint8_t *at[DETAIL_TEXTS];
    /* By token. Each head is written to the first unused item, and stays there if it is kept. */
    uint32_t heads[TOKENS + 1];
    uint32_t next_token;
};

/* Returns its size, which is 0 for a token that has no head. */
HOT uint32_t decode_instruction(struct instruction_decoder *decoder, const struct block *block,
                                uint8_t *code, uint64_t offset, bool is_last)
{
    const uint8_t **bytes = &decoder->at[DETAIL_HEADS];
    uint32_t token = *decoder->at[is_last ? DETAIL_LAST_TOKENS : DETAIL_TOKENS]++;
    uint32_t spelled = token < FIRST_KEPT_HEAD ? token % KEEPS_HEAD : 0;
    uint32_t fresh = spelled << 24 | (uint32_t)(*bytes[0] | *bytes[1] << 8 | *bytes[2] << 16);
    for (size_t i = 0; i < HEAD_BYTES; i++)
        bytes[i] += i < spelled;
    decoder->heads[decoder->next_token] = fresh;
    uint32_t head = decoder->heads[token < FIRST_KEPT_HEAD ? decoder->next_token : token];
    decoder->next_token += (token / KEEPS_HEAD == 1) & (decoder->next_token < TOKENS);

    uint32_t size = head >> 24;
    const uint8_t **tails = &decoder->at[tail_column(size, is_last)];
    memcpy(code, &head, sizeof head);
    memcpy(code + HEAD_BYTES, *tails, COPY_BYTES);
    *tails += tail_size(size);
    filter(block, code, size, offset + size, is_last, -1);
    return size;
}

/* `code` has room for any sizes. */
static bool decode_code(struct instruction_decoder *decoder, const struct block *block,
                        uint8_t *sizes, uint8_t *code)
{
    size_t last = block->count - 1U, done = 0;
    bool known = true;
    for (size_t i = 0; i < last; done += sizes[i++]) {
        sizes[i] =
            (uint8_t)decode_instruction(decoder, block, code + done, block->offset + done, false);
        known &= sizes[i] > 0;
    }
    sizes[last] =
        (uint8_t)decode_instruction(decoder, block, code + done, block->offset + done, true);
    return known && sizes[last] && done + sizes[last] == block->size;
}

static bool decode_sizes(struct instruction_decoder *decoder, const struct block *block,
                         uint8_t *sizes)
{
    size_t last = block->count - 1U;
    memcpy(sizes, decoder->at[DETAIL_TOKENS], last);
    decoder->at[DETAIL_TOKENS] += last;
    sizes[last] = *decoder->at[DETAIL_LAST_TOKENS]++;
    return sizes_fit(block, sizes);
}

/* Neither is the first of its page. */
static bool share_end(const struct block *block, struct block_detail *detail)
{
    if (block->count > block[-1].count)
        return false;
    detail->sizes = detail[-1].sizes + block[-1].count - block->count;
    if (!sizes_fit(block, detail->sizes))
        return false;
    detail->code = detail[-1].code ? detail[-1].code + block[-1].size - block->size : NULL;
    return true;
}

static bool decode_blocks(struct instruction_decoder *decoder, const uint8_t *end, bool has_code,
                          const struct block *blocks, size_t count, struct block_detail *details,
                          uint8_t *out)
{
    for (size_t i = 0; i < count; i++) {
        const struct block *block = &blocks[i];
        bool ok;
        if (i && *decoder->at[DETAIL_LAST_TOKENS] == SHARES_END) {
            decoder->at[DETAIL_LAST_TOKENS]++;
            ok = share_end(block, &details[i]);
        } else {
            uint8_t *code = has_code ? out + block->count : NULL;
            ok = has_code ? decode_code(decoder, block, out, code)
                          : decode_sizes(decoder, block, out);
            details[i] = (struct block_detail){.sizes = out, .code = code};
            out += block->count + (has_code ? block->size : 0);
        }
        for (size_t column = DETAIL_LAST_TOKENS; column < DETAIL_TEXTS; column++)
            ok &= decoder->at[column] <= end;
        if (!ok)
            return false;
    }
    return true;
}

bool decode_instructions(struct bytes *columns, bool has_code, const struct block *blocks,
                         size_t count, struct block_detail *details, struct arena *arena)
{
    const struct bytes *last_tokens = &columns[DETAIL_LAST_TOKENS];
    if (bytes_left(last_tokens) != count)
        return false;
    size_t size = 0, needed = 0, starts[DETAIL_TEXTS];
    for (size_t i = DETAIL_LAST_TOKENS; i < DETAIL_TEXTS; size += bytes_left(&columns[i++]))
        starts[i] = size;
    for (size_t i = 0; i < count; i++)
        if (!i || last_tokens->at[i] != SHARES_END)
            needed += blocks[i].count + (has_code ? blocks[i].size : 0U);
    if (needed > size * (1 + HEAD_BYTES)) /* a token stands for a size and a head */
        return false;

    uint8_t *copy = alloc_zeroed(size + BLOCK_ROOM, 1);
    struct instruction_decoder decoder = {.next_token = FIRST_KEPT_HEAD};
    for (size_t i = DETAIL_LAST_TOKENS; i < DETAIL_TEXTS; i++)
        decoder.at[i] = memcpy(copy + starts[i], columns[i].at, bytes_left(&columns[i]));
    bool ok = decode_blocks(&decoder, copy + size, has_code, blocks, count, details,
                            arena_alloc(arena, needed + BLOCK_ROOM));
    for (size_t i = DETAIL_LAST_TOKENS; i < DETAIL_TEXTS; i++)
        bytes_take(&columns[i], (size_t)(decoder.at[i] - copy) - starts[i]);
    alloc_free(copy);
    return ok;
}
