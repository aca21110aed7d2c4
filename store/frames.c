#include "store/frames.h"

#include <inttypes.h>

#include "store/cache.h"
#include "store/inlined/history.h"

static const struct frame_page *frame_page(struct store *store, uint64_t id, struct error *error)
{
    struct frame_page **page = &store->cache->frame_pages[id % CACHED_FRAME_PAGES];
    if (*page && (*page)->id == id)
        return *page;
    sqlite3_stmt *row =
        required_row(store, "frame page", "SELECT frames FROM frame_pages WHERE id = ?", id, error);
    if (!row)
        return NULL;
    if (!*page)
        *page = alloc_zeroed(1, sizeof **page);
    (*page)->id = id;
    bool intact = frame_page_unpack(&store->cache->compressor, column_bytes(row, 0), *page);
    sqlite3_reset(row);
    (*page)->id = intact ? id : 0;
    return intact ? *page : report_corrupt(store, "frame page", id, error);
}

static bool read_from_table(struct store *store, uint64_t id, struct frame_row *frame,
                            struct error *error)
{
    sqlite3_stmt *row = required_row(
        store, "frame",
        "SELECT thread_id, coalesce(parent_id, 0), function_id, flags, return_address,"
        " first_index, span, instructions, ns, duration_ns, checksum FROM frames WHERE id = ?",
        id, error);
    if (!row)
        return false;
    struct call call = {.thread = column_id(row, 0),
                        .function = column_id(row, 2),
                        .index = column_u64(row, 5),
                        .end_index = column_u64(row, 5) + column_u64(row, 6),
                        .instructions = column_u64(row, 7),
                        .ns = column_u64(row, 8),
                        .duration_ns = column_u64(row, 9)};
    *frame = (struct frame_row){.frame = {.return_address = column_u64(row, 4),
                                          .entry_index = call.index,
                                          .entry_ns = call.ns,
                                          .row = id,
                                          .function = call.function},
                                .parent = column_u64(row, 1),
                                .call = call};
    frame_row_set_flags(frame, column_id(row, 3));
    bool intact = frame_checksum(frame) == column_u64(row, 10) && store_thread(store, call.thread);
    sqlite3_reset(row);
    return intact || report_corrupt(store, "frame", id, error);
}

bool store_frame(struct store *store, uint64_t id, struct frame_row *row, struct error *error)
{
    STORE_LOCKED(store);
    if (store->view && id >= FIRST_INLINED_FRAME)
        return history_frame(store->view, id, row, error);
    if (id < FIRST_PAGED_FRAME)
        return read_from_table(store, id, row, error);
    const struct frame_page *page = frame_page(store, id / PAGE_FRAMES, error);
    if (!page)
        return false;
    *row = page->rows[id % PAGE_FRAMES];
    return store_thread(store, row->call.thread) || report_corrupt(store, "frame", id, error);
}

bool store_stack_frame(struct store *store, struct stack_reader *reader, uint64_t id,
                       struct frame_row *row, struct error *error)
{
    if (id == reader->seen) /* Brent's test for a cycle */
        return store_damaged(store, error, "frame %" PRIu64 " is its own caller", id);
    if (reader->count == MAX_STORED_DEPTH)
        return store_damaged(store, error, "frame %" PRIu64 " is in an impossibly deep stack", id);
    if (!(reader->count & (reader->count - 1)))
        reader->seen = id;
    reader->count++;
    return store_frame(store, id, row, error);
}

bool store_frame_call(struct store *store, uint64_t id, struct call *call, struct error *error)
{
    struct frame_row row, parent = {0};
    if (!store_frame(store, id, &row, error) ||
        (row.parent && !store_frame(store, row.parent, &parent, error)))
        return false;
    *call = row.call;
    if (call->kind != FRAME_INLINE)
        call->caller = parent.frame.function;
    return true;
}

static bool list_from_table(struct store *store, const struct frame_filter *filter,
                            struct frame_keys *keys, struct error *error)
{
#define SELECT_FRAMES                                                                            \
    "SELECT id, first_index, thread_id FROM frames WHERE first_index >= ?3 AND first_index < ?4" \
    " AND instructions >= ?5 AND duration_ns >= ?6 AND "
    const char *sql = !filter->function ? SELECT_FRAMES "?2 IN (0, thread_id)"
                      : !filter->thread ? SELECT_FRAMES "function_id = ?1"
                                        : SELECT_FRAMES "function_id = ?1 AND thread_id = ?2";
    sqlite3_stmt *rows =
        database_query(&store->database, error, sql, "dduuuu", filter->function, filter->thread,
                       filter->first, filter->end, filter->least_instructions, filter->least_ns);
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0)
        vec_push(keys,
                 (struct frame_key){column_u64(rows, 0), column_u64(rows, 1), column_id(rows, 2)});
    return !step;
}

static bool passes(const struct frame_filter *filter, const struct call *call)
{
    return call->thread && (!filter->thread || call->thread == filter->thread) &&
           (!filter->function || call->function == filter->function) &&
           call->index >= filter->first && call->index < filter->end &&
           call->instructions >= filter->least_instructions &&
           call->duration_ns >= filter->least_ns;
}

static bool list_from_pages(struct store *store, const struct frame_filter *filter,
                            struct frame_keys *keys, struct error *error)
{
    const char *sql =
        filter->function ? "SELECT id FROM frame_page_functions JOIN frame_pages ON id = page_id"
                           " WHERE function_id = ?1 AND last_index >= ?2 AND first_index < ?3"
                         : "SELECT id FROM frame_pages WHERE last_index >= ?2 AND first_index < ?3";
    sqlite3_stmt *rows = database_query(&store->database, error, sql, "duu", filter->function,
                                        filter->first, filter->end);
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0) {
        const struct frame_page *page = frame_page(store, column_u64(rows, 0), error);
        if (!page) {
            sqlite3_reset(rows);
            return false;
        }
        for (const struct frame_row *row = page->rows; row < page->rows + PAGE_FRAMES; row++)
            if (passes(filter, &row->call))
                vec_push(keys,
                         (struct frame_key){row->frame.row, row->call.index, row->call.thread});
    }
    return !step;
}

bool store_list_frames(struct store *store, struct frame_filter filter, struct frame_keys *keys,
                       struct error *error)
{
    filter.end = filter.end ? MIN_OF(filter.end, INT64_MAX) : INT64_MAX;
    filter.least_instructions = MIN_OF(filter.least_instructions, INT64_MAX);
    filter.least_ns = MIN_OF(filter.least_ns, INT64_MAX);
    if (store->view && (!filter.function || function_is_inlined(filter.function)) &&
        !history_list_frames(store->view, &filter, keys, error))
        return false;
    return list_from_table(store, &filter, keys, error) &&
           (store->format_version < 2 || list_from_pages(store, &filter, keys, error));
}

static int compare_keys(const void *left, const void *right)
{
    const struct frame_key *a = left, *b = right;
    if (a->thread != b->thread)
        return ORDER_OF(a->thread, b->thread);
    return a->index != b->index ? ORDER_OF(a->index, b->index) : ORDER_OF(a->id, b->id);
}

void frame_keys_sort(struct frame_keys *keys)
{
    vec_sort(keys, compare_keys);
}

bool store_last_frame_ids(struct store *store, struct frame_ids *ids, struct error *error)
{
    sqlite3_stmt *row = database_query(
        &store->database, error,
        store->format_version < 2
            ? "SELECT ifnull(max(id), 0), NULL FROM frames"
            : "SELECT ifnull(max(id), 0), (SELECT max(id) FROM frame_pages) FROM frames",
        "");
    if (database_step(&store->database, row, error) < 0)
        return false;
    uint64_t page = column_u64(row, 1);
    *ids = (struct frame_ids){column_u64(row, 0),
                              page == UNKNOWN ? 0 : (page + 1) * PAGE_FRAMES - FIRST_PAGED_FRAME};
    sqlite3_reset(row);
    return true;
}
