#include "store/making/copy.h"

#include "store/digests.h"

#define source_query(copy, ...) \
    database_query(&(copy)->source->database, (copy)->error, __VA_ARGS__)

/* Kept with the connection's other statements, by its text. */
static sqlite3_stmt *insertion(struct database *database, const char *table, int columns)
{
    uint64_t key = text_key(table) + (uint64_t)columns;
    sqlite3_stmt *statement = map_get(&database->statements, key);
    if (statement)
        return statement;
    sqlite3_str *text = sqlite3_str_new(database->connection);
    sqlite3_str_appendf(text, "REPLACE INTO %s VALUES(?", table);
    while (--columns)
        sqlite3_str_appendall(text, ", ?");
    sqlite3_str_appendall(text, ")");
    if (!sqlite3_prepare_v2(database->connection, sqlite3_str_value(text), -1, &statement, NULL))
        map_put(&database->statements, key, statement);
    sqlite3_free(sqlite3_str_finish(text));
    return statement;
}

static void copy_row(struct writer *writer, const char *table, sqlite3_stmt *row)
{
    if (writer->failed)
        return;
    int columns = sqlite3_column_count(row);
    sqlite3_stmt *insert = insertion(&writer->database, table, columns);
    for (int i = 0; insert && i < columns; i++)
        sqlite3_bind_value(insert, i + 1, sqlite3_column_value(row, i));
    if (!insert)
        database_fail(&writer->database, &writer->error);
    writer->failed = database_step(&writer->database, insert, &writer->error) != 0;
}

/* The rows whose `column` is one of `ids`, or all for NULL. */
static bool copy_chosen_rows(const struct row_copy *copy, const char *table, sqlite3_stmt *rows,
                             int column, const struct map *ids)
{
    int step;
    while ((step = database_step(&copy->source->database, rows, copy->error)) > 0)
        if (!ids || map_get(ids, column_u64(rows, column)))
            copy_row(copy->writer, table, rows);
    return !step;
}

static bool copy_rows(const struct row_copy *copy, const char *table, sqlite3_stmt *rows)
{
    return copy_chosen_rows(copy, table, rows, 0, NULL);
}

static bool copy_table(const struct row_copy *copy, const char *table)
{
    struct database *database = &copy->source->database;
    char *sql = text_format("SELECT * FROM %s", table);
    sqlite3_stmt *rows = NULL;
    bool ok = sqlite3_prepare_v2(database->connection, sql, -1, &rows, NULL)
                  ? database_fail(database, copy->error)
                  : copy_rows(copy, table, rows);
    sqlite3_finalize(rows);
    alloc_free(sql);
    return ok && copy->goes_on(copy->context);
}

static bool copy_tables(const struct row_copy *copy, const char *const *tables, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!copy_table(copy, tables[i]))
            return false;
    return true;
}

bool check_copied_tables(struct store *source, bool all, struct error *error)
{
    static const char *const copied[] = {"schema", "meta", "mappings", "errors",
                                         "function_aliases"};
    for (size_t i = 0; all ? digest_name(source, i) != NULL : i < COUNT_OF(copied); i++)
        if (!digest_check(source, all ? digest_name(source, i) : copied[i], error))
            return false;
    return true;
}

bool copy_meta(const struct row_copy *copy)
{
    return copy_rows(
        copy, "meta",
        source_query(copy,
                     "SELECT * FROM meta WHERE key NOT IN ('finished', 'job_key', 'input_stamp')",
                     ""));
}

bool copy_trace(const struct row_copy *copy)
{
    static const char *const tables[] = {"threads",        "modules",         "mappings", "chunks",
                                         "chunk_data",     "errors",          "frames",   "notes",
                                         "function_names", "function_aliases"};
    return copy_tables(copy, tables, COUNT_OF(tables));
}

bool copy_format2_tables(const struct row_copy *copy)
{
    static const char *const tables[] = {
        "frame_pages",        "frame_page_functions", "thread_lives",
        "running_costs",      "running_counts",       "function_costs",
        "function_stretches", "slowest_calls",        "function_waits"};
    return copy_tables(copy, tables, COUNT_OF(tables));
}

bool copy_functions(const struct row_copy *copy)
{
    return copy_table(copy, "function_names");
}

bool copy_names_of(const struct row_copy *copy, const struct map *functions,
                   const struct map *modules)
{
    return copy_chosen_rows(copy, "function_aliases",
                            source_query(copy, "SELECT * FROM function_aliases", ""), 1,
                            functions) &&
           copy_chosen_rows(copy, "modules", source_query(copy, "SELECT * FROM modules", ""), 0,
                            modules) &&
           copy_chosen_rows(copy, "mappings", source_query(copy, "SELECT * FROM mappings", ""), 2,
                            modules);
}

bool copy_threads_gaps_and_notes(const struct row_copy *copy)
{
    writer_run(copy->writer, "DELETE FROM errors", "");
    return copy_table(copy, "threads") &&
           (copy->source->format_version < 2 || copy_table(copy, "thread_lives")) &&
           copy_table(copy, "errors") && copy_table(copy, "notes");
}

bool copy_gaps_and_notes_of(const struct row_copy *copy, const struct span *span, uint32_t thread)
{
    bool ends_with_gaps = span_has_event(
        span, &(struct event){.index = span->end, .tsc = UNKNOWN, .kind = EVENT_FIRST_GAP});
    return copy_rows(copy, "errors",
                     source_query(
                         copy,
                         "SELECT id, ?, insn_index, kind, ip, count, message, tsc, ns FROM errors"
                         " WHERE thread_id = ? AND insn_index >= ? AND insn_index < ?",
                         "dduu", thread, span->thread->id, span->first,
                         span->end + ends_with_gaps)) &&
           copy_rows(copy, "notes",
                     source_query(copy,
                                  "SELECT id, ?, insn_index, text FROM notes WHERE"
                                  " thread_id = ? AND insn_index >= ? AND insn_index < ?",
                                  "dduu", thread, span->thread->id, span->first, span->end));
}
