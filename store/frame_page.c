#include "store/frame_page.h"

enum field {
    THREAD,
    PARENT,
    FUNCTION,
    FLAGS,
    RETURN_ADDRESS,
    INDEX,
    END_INDEX,
    INSTRUCTIONS,
    NS,
    END_NS,
    FIELD_COUNT
};

struct fields {
    uint64_t of[FIELD_COUNT];
};

static struct fields fields_of(const struct frame_row *row)
{
    const struct call *call = &row->call;
    return (struct fields){{call->thread, row->parent, call->function, frame_row_flags(row),
                            row->frame.return_address, call->index, call->end_index,
                            call->instructions, call->ns, call->ns + call->duration_ns}};
}

static struct frame_row row_of(const uint64_t *of, uint64_t id)
{
    struct frame_row row = {.frame = {.return_address = of[RETURN_ADDRESS],
                                      .entry_index = of[INDEX],
                                      .entry_ns = of[NS],
                                      .row = id,
                                      .function = (uint32_t)of[FUNCTION]},
                            .parent = of[PARENT],
                            .call = {.index = of[INDEX],
                                     .end_index = of[END_INDEX],
                                     .instructions = of[INSTRUCTIONS],
                                     .ns = of[NS],
                                     .duration_ns = of[END_NS] - of[NS],
                                     .thread = (uint32_t)of[THREAD],
                                     .function = (uint32_t)of[FUNCTION]}};
    frame_row_set_flags(&row, (uint32_t)of[FLAGS]);
    return row;
}

void frame_page_pack(struct compressor *compressor, const struct frame_page *page,
                     struct buffer *out)
{
    struct fields all[PAGE_FRAMES + 1] = {0};
    for (size_t i = 0; i < PAGE_FRAMES; i++)
        all[i + 1] = fields_of(&page->rows[i]);
    struct buffer plain = {0};
    buffer_varint(&plain, page->id);
    for (size_t field = 0; field < FIELD_COUNT; field++)
        for (size_t i = 0; i < PAGE_FRAMES; i++)
            buffer_signed(&plain, (int64_t)(all[i + 1].of[field] - all[i].of[field]));
    pack(compressor, &plain, out);
    vec_free(&plain);
}

bool frame_page_unpack(struct compressor *compressor, struct bytes blob, struct frame_page *page)
{
    struct buffer plain = {0};
    bool intact = unpack(compressor, &blob, &plain);
    struct bytes in = bytes_of(plain.data, intact ? plain.count : 0);
    struct fields all[PAGE_FRAMES + 1] = {0};
    intact = bytes_varint(&in) == page->id;
    for (size_t field = 0; field < FIELD_COUNT; field++)
        for (size_t i = 0; i < PAGE_FRAMES; i++)
            all[i + 1].of[field] = all[i].of[field] + (uint64_t)bytes_signed(&in);
    for (size_t i = 0; i < PAGE_FRAMES; i++)
        page->rows[i] = row_of(all[i + 1].of, page->id * PAGE_FRAMES + i);
    intact = intact && !in.overrun && !bytes_left(&in);
    vec_free(&plain);
    return intact;
}
