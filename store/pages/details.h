/* The two parts of a detail page. */
#ifndef STORE_PAGES_DETAILS_H
#define STORE_PAGES_DETAILS_H

#include "store/columns.h"
#include "store/pages.h"

enum detail_column {
    DETAIL_HEADER,
    DETAIL_LAST_TOKENS,
    DETAIL_LAST_TAILS,
    DETAIL_TOKENS,
    DETAIL_HEADS,                    /* one column for each byte of a head */
    DETAIL_TAILS = DETAIL_HEADS + 3, /* of one byte, of two, and of more */
    DETAIL_TEXTS = DETAIL_TAILS + 3,
    DETAIL_LOCATIONS,
    DETAIL_USES,
    DETAIL_COLUMNS
};

/* The instructions' sizes and, if the first entry has code, their bytes. */
void encode_instructions(const struct page_entry *entries, size_t count, struct buffer *columns);
bool decode_instructions(struct bytes *columns, bool has_code, const struct block *blocks,
                         size_t count, struct block_detail *details, struct arena *arena);

/* In format 1, all three are one cursor. */
struct line_input {
    struct bytes *texts, *locations, *uses;
    bool has_statements;
};

void encode_lines(const struct page_entry *entries, size_t count, struct buffer *columns,
                  struct text_list *files);
bool decode_lines(const struct line_input *in, const struct block *blocks, size_t count,
                  struct block_detail *details, struct arena *arena);

static inline bool sizes_fit(const struct block *block, const uint8_t *sizes)
{
    size_t sum = 0;
    for (size_t i = 0; i < block->count; sum += sizes[i++])
        if (!sizes[i] || sizes[i] > MAX_INSTRUCTION_BYTES)
            return false;
    return sum == block->size;
}

#endif
