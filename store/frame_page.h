/* Frames that come in great numbers, as those of a deep recursion do, are kept in pages. They are
 * so alike that they take a byte or two each, where a row takes fifty. */
#ifndef STORE_FRAME_PAGE_H
#define STORE_FRAME_PAGE_H

#include "store/compress.h"
#include "store/rows.h"

enum {
    PAGE_FRAMES = 256,
    /* Frames deeper than this go into pages. */
    SHALLOW_FRAMES = 1024,
};

/* From this ID on, frame n is item n % PAGE_FRAMES of page n / PAGE_FRAMES. */
#define FIRST_PAGED_FRAME (UINT64_C(1) << 48)

struct frame_page {
    uint64_t id;
    struct frame_row rows[PAGE_FRAMES]; /* one whose thread is 0 is absent */
};

/* The last IDs that have been given out. */
struct frame_ids {
    uint64_t in_table, in_pages;
};

/* `depth` counts from 0. */
static inline uint64_t next_frame_id(struct frame_ids *ids, size_t depth, const struct frame *frame)
{
    return depth >= SHALLOW_FRAMES || frame->continued ? FIRST_PAGED_FRAME + ids->in_pages++
                                                       : ++ids->in_table;
}

void frame_page_pack(struct compressor *compressor, const struct frame_page *page,
                     struct buffer *out);

/* The page's ID must be set. False if the blob is damaged. */
bool frame_page_unpack(struct compressor *compressor, struct bytes blob, struct frame_page *page);

#endif
