#include "indexer/derive/derivation.h"

bool derivation_advance(struct derivation *derivation, uint64_t instructions)
{
    const struct index_observer *observer = derivation->observer;
    if (!writer_check(derivation->writer, derivation->error))
        return false;
    derivation->done += instructions;
    double share =
        (double)MIN_OF(derivation->done, derivation->work) / (double)MAX_OF(derivation->work, 1);
    struct index_progress progress = {.bytes = (uint64_t)(share * (double)derivation->bytes),
                                      .total_bytes = derivation->bytes,
                                      .instructions = derivation->done};
    return !observer->progress || observer->progress(observer->context, &progress) ||
           fail(derivation->error, "stopped; nothing is written");
}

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

void derivation_copy_row(struct derivation *derivation, const char *table, sqlite3_stmt *row)
{
    struct writer *writer = derivation->writer;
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

bool derivation_copy_rows(struct derivation *derivation, const char *table, sqlite3_stmt *rows)
{
    int step;
    while ((step = source_step(derivation, rows)) > 0)
        derivation_copy_row(derivation, table, rows);
    return !step;
}

bool derivation_copy_table(struct derivation *derivation, const char *table)
{
    struct database *database = &derivation->source->database;
    char *sql = text_format("SELECT * FROM %s", table);
    sqlite3_stmt *rows = NULL;
    bool ok = sqlite3_prepare_v2(database->connection, sql, -1, &rows, NULL)
                  ? database_fail(database, derivation->error)
                  : derivation_copy_rows(derivation, table, rows);
    sqlite3_finalize(rows);
    free(sql);
    return ok && derivation_advance(derivation, 0);
}
