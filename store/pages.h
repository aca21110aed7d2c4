/* The blobs of block_pages and detail_pages, before pack_columns(). Replay reads only the first. */
#ifndef STORE_PAGES_H
#define STORE_PAGES_H

#include "store/rows.h"

/* A block and its detail, on the way into a page. */
struct page_entry {
    struct block block;
    struct block_detail detail;
};

struct text_list {
    const char **data;
    size_t count, capacity;
};

/* `entries` are ordered by offset and ISA; either all have code or none has. */
void page_encode_blocks(uint64_t id, const struct page_entry *entries, size_t count,
                        struct buffer *out);

/* Also lists the source files that the page names. */
void page_encode_details(uint64_t id, const struct page_entry *entries, size_t count,
                         struct buffer *out, struct text_list *files);

/* These allocate from the arena, and return NULL if the blob is not a valid page with this ID. */
struct block *page_decode_blocks(int format, uint64_t id, struct bytes in, struct arena *arena,
                                 size_t *count);
struct block_detail *page_decode_details(int format, uint64_t id, struct bytes in,
                                         const struct block *blocks, size_t count, bool only_lines,
                                         struct arena *arena);

#endif
