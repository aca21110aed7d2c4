#include "store/making/old_notes.h"

#include "store/notes.h"

enum { BUSY_TIMEOUT_MS = 10000 };

/* For the note that was added last. Format 1 has no such table. */
static bool carry_author(struct database *database, struct database *old, uint64_t old_id,
                         struct error *error)
{
    sqlite3_stmt *row = database_query(
        old, error, "SELECT author, date FROM note_authors WHERE note_id = ?", "u", old_id);
    if (database_step(old, row, error) <= 0)
        return true;
    struct note note = {(uint64_t)sqlite3_last_insert_rowid(database->connection),
                        .author = (const char *)sqlite3_column_text(row, 0),
                        .date = column_text(row, 1)};
    return write_note_author(database, &note, error);
}

/* An index means the same instruction if the same recording gave its thread as many. */
static bool carry_note(struct database *database, struct database *old, sqlite3_stmt *note,
                       struct error *error)
{
    static const char text[] =
        "INSERT INTO notes(thread_id, insn_index, text) SELECT id, ?5, ?6 FROM threads"
        " WHERE thread = ?2 AND first_index = ?3 AND instructions = ?4"
        " AND (SELECT value FROM meta WHERE key = 'input_hash') = ?1";
    sqlite3_stmt *known =
        database_query(database, error,
                       "SELECT 1 FROM notes JOIN threads ON threads.id = thread_id"
                       " WHERE thread = ? AND insn_index = ? AND text = ?",
                       "tut", column_text(note, 1), column_u64(note, 4), column_text(note, 5));
    bool is_known = database_step(database, known, error) > 0;
    sqlite3_reset(known);
    return is_known || (database_run(database, error, text, "ttuuut", column_text(note, 0),
                                     column_text(note, 1), column_u64(note, 2), column_u64(note, 3),
                                     column_u64(note, 4), column_text(note, 5)) &&
                        sqlite3_changes(database->connection) &&
                        carry_author(database, old, column_u64(note, 6), error));
}

size_t carry_notes(const char *path, struct writer *writer)
{
    struct error ignored;
    struct database old = {.connection = database_connect(path, SQLITE_OPEN_READWRITE, &ignored),
                           .path = text_copy(path)};
    size_t left_out = 0;
    if (old.connection) {
        sqlite3_busy_timeout(old.connection, BUSY_TIMEOUT_MS);
        sqlite3_stmt *notes = database_query(
            &old, &ignored,
            "SELECT (SELECT value FROM meta WHERE key = 'input_hash'), thread, first_index,"
            " instructions, insn_index, text, notes.id FROM notes"
            " LEFT JOIN threads ON threads.id = thread_id"
            " ORDER BY notes.id",
            "");
        while (database_step(&old, notes, &ignored) > 0)
            left_out += !carry_note(&writer->database, &old, notes, &ignored);
    }
    database_release(&old);
    sqlite3_close(old.connection);
    return left_out;
}
