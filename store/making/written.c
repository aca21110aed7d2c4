#include "store/making/written.h"

#include "store/compress.h"
#include "store/pages.h"

bool written_totals(struct database *database, struct written_totals *totals, struct error *error)
{
    sqlite3_stmt *row = database_query(
        database, error,
        "SELECT sum(instructions), count(*), (SELECT count(*) FROM errors) FROM threads", "");
    if (database_step(database, row, error) != 1)
        return false;
    *totals = (struct written_totals){column_u64(row, 0), column_u64(row, 1), column_u64(row, 2)};
    sqlite3_reset(row);
    return true;
}

bool written_gaps(struct database *database, enum event_kind kind, uint64_t *count, char **example,
                  struct error *error)
{
    /* SQLite takes the message from the row of the maximum. */
    sqlite3_stmt *row = database_query(
        database, error,
        "SELECT ifnull(sum(count), 0), message, max(count) FROM errors WHERE kind = ?", "t",
        event_name(kind));
    bool ok = database_step(database, row, error) == 1;
    *count = ok ? column_u64(row, 0) : 0;
    if (example)
        *example = ok ? text_copy(column_text(row, 1)) : NULL;
    sqlite3_reset(row);
    return ok;
}

bool written_modules_with_functions(struct database *database, struct id_list *modules,
                                    struct error *error)
{
    return database_list_ids(database, "SELECT DISTINCT module_id FROM function_names", NULL,
                             modules, error);
}

bool written_names(struct database *database, text_visitor *visit, void *context,
                   struct error *error)
{
    return database_each_text(database, "SELECT name FROM function_names ORDER BY id", NULL, visit,
                              context, error);
}

bool written_aliases(struct database *database, text_visitor *visit, void *context,
                     struct error *error)
{
    return database_each_text(database, "SELECT name FROM function_aliases", NULL, visit, context,
                              error);
}

int written_pages(struct database *database, page_visitor *visit, void *context,
                  struct error *error)
{
    sqlite3_stmt *rows = database_query(database, error, "SELECT id, blocks FROM block_pages", "");
    struct compressor compressor = {0};
    struct buffer plain = {0};
    int step = 0;
    for (bool goes_on = true; goes_on && (step = database_step(database, rows, error)) > 0;) {
        uint64_t id = column_u64(rows, 0);
        struct bytes blob = column_bytes(rows, 1);
        struct arena arena = {0};
        struct page page = {0};
        if (unpack(&compressor, &blob, &plain))
            page.blocks = page_decode_blocks(
                STORE_FORMAT_VERSION, id, bytes_of(plain.data, plain.count), &arena, &page.count);
        goes_on = page.blocks && visit(context, (uint32_t)(id >> 32), &page);
        arena_free(&arena);
    }
    sqlite3_reset(rows);
    vec_free(&plain);
    compressor_release(&compressor);
    return step < 0 ? -1 : !step;
}
