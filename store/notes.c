#include "store/notes.h"

#include <inttypes.h>

#include "store/cache.h"

static const char *kept_text(struct store_cache *cache, sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL
               ? NULL
               : arena_text(&cache->arena, column_text(row, column));
}

static bool read_notes(struct store *store, struct error *error)
{
    STORE_LOCKED(store);
    struct store_cache *cache = store->cache;
    if (cache->has_notes)
        return true;
    sqlite3_stmt *row = database_query(
        &store->database, error,
        store->format_version < 2
            ? "SELECT id, thread_id, insn_index, text, NULL, NULL FROM notes ORDER BY 2, 3, 1"
            : "SELECT id, thread_id, insn_index, text, author, date FROM notes"
              " LEFT JOIN note_authors ON note_id = id ORDER BY 2, 3, 1",
        "");
    int step;
    cache->notes.count = 0;
    vec_reserve(&cache->notes, 0);
    while ((step = database_step(&store->database, row, error)) > 0)
        vec_push(&cache->notes,
                 (struct note){column_u64(row, 0), column_u64(row, 1), column_u64(row, 2),
                               arena_text(&cache->arena, column_text(row, 3)),
                               kept_text(cache, row, 4), kept_text(cache, row, 5)});
    return cache->has_notes = !step;
}

static size_t count_before(const struct notes *notes, uint64_t thread, uint64_t index)
{
    return vec_count_while(note, notes,
                           note->thread != thread ? note->thread < thread : note->index < index);
}

bool store_notes(struct store *store, const struct span *span, struct notes *notes,
                 struct error *error)
{
    if (!read_notes(store, error))
        return false;
    *notes = (struct notes){store->cache->notes.data, store->cache->notes.count};
    if (span) {
        notes->count = count_before(notes, span->thread->id, span->end);
        size_t first = count_before(notes, span->thread->id, span->first);
        *notes = (struct notes){notes->data + first, notes->count - first};
    }
    return true;
}

/* Ending the transaction would not do: a statement that waits for its reader keeps the lock, and
 * every other would take it anew. A note moves no page of another table, so SQLite can go on
 * believing that it has the lock. With a write-ahead log, a reader blocks nobody. */
bool store_allow_new_notes(struct store *store, struct error *error)
{
    struct database *database = &store->database;
    if (!store->finished)
        return true;
    sqlite3_stmt *row = database_query(database, error, "PRAGMA journal_mode", "");
    if (database_step(database, row, error) != 1)
        return false;
    bool has_log = strcmp(column_text(row, 0), "wal") == 0;
    sqlite3_reset(row);
    sqlite3_file *file = NULL;
    if (!read_notes(store, error))
        return false;
    if (!has_log && sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_FILE_POINTER,
                                         &file) == SQLITE_OK)
        file->pMethods->xUnlock(file, SQLITE_LOCK_NONE);
    return true;
}

bool write_note_author(struct database *database, const struct note *note, struct error *error)
{
    return !note->date ||
           database_run(database, error,
                        "REPLACE INTO note_authors SELECT id, ?, ? FROM notes WHERE id = ?", "ttu",
                        note->author, note->date, note->id);
}

bool store_add_note(struct store *store, struct note *note, struct error *error)
{
    struct database *database = &store->database;
    if (!database_run(database, error, "INSERT INTO notes VALUES(NULL, ?, ?, ?)", "uut",
                      note->thread, note->index, note->text))
        return false;
    note->id = (uint64_t)sqlite3_last_insert_rowid(database->connection);
    if (store->format_version < 2)
        note->author = note->date = NULL;
    return write_note_author(database, note, error) && database_exec(database, "COMMIT", error);
}

bool store_remove_note(struct store *store, uint64_t id, struct error *error)
{
    struct database *database = &store->database;
    /* What is removed must not travel on in the file's free space. */
    return database_exec(database, "PRAGMA secure_delete = ON", error) &&
           database_run(database, error, "DELETE FROM notes WHERE id = ?", "u", id) &&
           (sqlite3_changes(database->connection) ||
            fail(error, "%s has no note %" PRIu64, database->path, id)) &&
           (store->format_version < 2 ||
            database_run(database, error, "DELETE FROM note_authors WHERE note_id = ?", "u", id)) &&
           database_exec(database, "COMMIT", error);
}
