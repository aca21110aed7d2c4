#include "store/frame_page.h"
#include "store/write_queue.h"

enum { MAX_OPEN_PAGES = 256 };

static void write_to_table(struct writer *writer, const struct frame_row *row)
{
    const struct call *call = &row->call;
    writer_run(writer, "REPLACE INTO frames VALUES(?, ?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               "ududduuuuuud", row->frame.row, call->thread, row->parent, call->function,
               frame_row_flags(row), row->frame.return_address, call->index,
               call->end_index - call->index, call->instructions, call->ns, call->duration_ns,
               frame_checksum(row));
}

static void write_page_of_frames(struct writer *writer, struct compressor *compressor,
                                 const struct frame_page *page)
{
    uint64_t first = INT64_MAX, last = 0;
    uint32_t listed = 0;
    for (const struct frame_row *row = page->rows; row < page->rows + PAGE_FRAMES; row++) {
        if (!row->call.thread)
            continue;
        first = MIN_OF(first, row->call.index);
        last = MAX_OF(last, row->call.index);
        if (row->call.function != listed)
            writer_run(writer, "INSERT OR IGNORE INTO frame_page_functions VALUES(?, ?)", "du",
                       listed = row->call.function, page->id);
    }
    struct buffer blob = {0};
    frame_page_pack(compressor, page, &blob);
    writer_run(writer, "REPLACE INTO frame_pages VALUES(?, ?, ?, ?)", "uuub", page->id, first, last,
               &blob);
    vec_free(&blob);
}

void write_pending_frames(struct writer *writer)
{
    map_each (entry, &writer->frame_pages)
        write_page_of_frames(writer, &writer->compressor, entry->value);
    map_free_all(&writer->frame_pages);
}

static struct frame_page *open_page(struct writer *writer, uint64_t id)
{
    struct frame_page *page = map_get(&writer->frame_pages, id);
    if (page)
        return page;
    if (writer->frame_pages.count == MAX_OPEN_PAGES)
        write_pending_frames(writer);
    page = alloc_zeroed(1, sizeof *page);
    page->id = id;
    map_put(&writer->frame_pages, id, page);
    write_queue_drain(writer);
    if (writer->failed)
        return page;
    sqlite3_stmt *row = database_query(&writer->database, &writer->error,
                                       "SELECT frames FROM frame_pages WHERE id = ?", "u", id);
    int found = database_step(&writer->database, row, &writer->error);
    writer->failed =
        found < 0 ||
        (found && !frame_page_unpack(&writer->compressor, column_bytes(row, 0), page) &&
         !fail(&writer->error, "%s is damaged", writer->database.path));
    sqlite3_reset(row);
    return page;
}

void write_frame(struct writer *writer, const struct frame_row *row)
{
    uint64_t id = row->frame.row;
    if (id < FIRST_PAGED_FRAME)
        write_to_table(writer, row);
    else
        open_page(writer, id / PAGE_FRAMES)->rows[id % PAGE_FRAMES] = *row;
}
