#include "store/pages/details.h"

enum { HAS_CODE = 1, HAS_LINES = 2 };

void page_encode_details(uint64_t id, const struct page_entry *entries, size_t count,
                         struct buffer *out, struct text_list *files)
{
    unsigned flags = entries->detail.code ? HAS_CODE : 0;
    for (size_t i = 0; i < count; i++)
        flags |= entries[i].detail.locations ? HAS_LINES : 0;
    struct buffer columns[DETAIL_COLUMNS] = {0};
    buffer_varint(&columns[DETAIL_HEADER], id);
    buffer_varint(&columns[DETAIL_HEADER], flags);
    encode_instructions(entries, count, columns);
    if (flags & HAS_LINES)
        encode_lines(entries, count, columns, files);
    columns_join(columns, DETAIL_COLUMNS, out);
}

/* What the result points to must outlive the blob. */
static struct bytes kept(struct bytes in, struct arena *arena)
{
    return bytes_of(arena_copy(arena, in.at, bytes_left(&in)), bytes_left(&in));
}

static bool decode_columns(uint64_t id, struct bytes in, const struct block *blocks, size_t count,
                           bool only_lines, struct block_detail *details, struct arena *arena)
{
    struct bytes columns[DETAIL_COLUMNS];
    if (!columns_split(in, columns, DETAIL_COLUMNS) || bytes_varint(&columns[DETAIL_HEADER]) != id)
        return false;
    uint64_t flags = bytes_varint(&columns[DETAIL_HEADER]);
    columns[DETAIL_TEXTS] = kept(columns[DETAIL_TEXTS], arena);
    struct line_input lines = {&columns[DETAIL_TEXTS], &columns[DETAIL_LOCATIONS],
                               &columns[DETAIL_USES], true};
    size_t first = only_lines ? DETAIL_TEXTS : DETAIL_HEADER;
    return (only_lines ||
            decode_instructions(columns, flags & HAS_CODE, blocks, count, details, arena)) &&
           (!(flags & HAS_LINES) || decode_lines(&lines, blocks, count, details, arena)) &&
           columns_ended(columns + first, DETAIL_COLUMNS - first);
}

static bool decode_format_1(uint64_t id, struct bytes in, const struct block *blocks, size_t count,
                            struct block_detail *details, struct arena *arena)
{
    in = kept(in, arena);
    if (bytes_varint(&in) != id)
        return false;
    uint64_t flags = bytes_varint(&in);
    for (size_t i = 0; i < count; i++) {
        details[i].sizes = bytes_take(&in, blocks[i].count);
        if (!details[i].sizes || !sizes_fit(&blocks[i], details[i].sizes))
            return false;
    }
    for (size_t i = 0; i < count && flags & HAS_CODE; i++)
        details[i].code = bytes_take(&in, blocks[i].size);
    struct line_input lines = {&in, &in, &in, false};
    return (!(flags & HAS_LINES) || decode_lines(&lines, blocks, count, details, arena)) &&
           columns_ended(&in, 1);
}

struct block_detail *page_decode_details(int format, uint64_t id, struct bytes in,
                                         const struct block *blocks, size_t count, bool only_lines,
                                         struct arena *arena)
{
    struct block_detail *details = arena_alloc(arena, count * sizeof *details);
    bool ok = format > 1 ? decode_columns(id, in, blocks, count, only_lines, details, arena)
                         : decode_format_1(id, in, blocks, count, details, arena);
    return ok ? details : NULL;
}
