#include "store/making/checkpoint.h"

enum { PART_BYTES = 64 << 20 };

bool read_job_marks(struct database *database, struct job_marks *marks, struct error *error)
{
    *marks = (struct job_marks){.key = UNKNOWN, .input_stamp = UNKNOWN};
    sqlite3_stmt *row = database_query(database, error,
                                       "SELECT max(iif(key = 'job_key', value, NULL)),"
                                       " max(iif(key = 'input_stamp', value, NULL)),"
                                       " max(iif(key = 'input_hash', value, NULL)),"
                                       " max(iif(key = 'finished', value, NULL)) FROM meta",
                                       "");
    if (database_step(database, row, error) != 1)
        return sqlite3_errcode(database->connection) == SQLITE_ERROR; /* it has no tables yet */
    *marks = (struct job_marks){column_u64(row, 0), column_u64(row, 1),
                                text_copy(column_text(row, 2)), column_u64(row, 3) == 1};
    sqlite3_reset(row);
    return true;
}

void write_checkpoint(struct writer *writer, const struct buffer *state)
{
    struct buffer packed = {0};
    writer_run(writer, "CREATE TABLE IF NOT EXISTS checkpoint(part BLOB)", "");
    writer_run(writer, "DELETE FROM checkpoint", "");
    for (size_t at = 0; at < state->count; at += PART_BYTES, packed.count = 0) {
        pack_quickly(&writer->compressor,
                     &(struct buffer){state->data + at, MIN_OF(state->count - at, PART_BYTES), 0},
                     &packed);
        writer_run(writer, "INSERT INTO checkpoint VALUES(?)", "b", &packed);
    }
    vec_free(&packed);
}

void erase_checkpoint(struct writer *writer)
{
    writer_run(writer, "DROP TABLE IF EXISTS checkpoint", "");
}

bool read_checkpoint(struct writer *writer, struct buffer *state, struct error *error)
{
    struct database *database = &writer->database;
    sqlite3_stmt *row =
        database_query(database, error, "SELECT part FROM checkpoint ORDER BY rowid", "");
    struct buffer part = {0};
    int found;
    while ((found = database_step(database, row, error)) == 1) {
        struct bytes blob = column_bytes(row, 0);
        if (!unpack(&writer->compressor, &blob, &part))
            break;
        buffer_append(state, part.data, part.count);
    }
    sqlite3_reset(row);
    vec_free(&part);
    return !found || (found == 1 && fail(error, "its checkpoint is damaged"));
}
