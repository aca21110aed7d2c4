#include "store/making/connection.h"

#include <errno.h>

enum { BUSY_TIMEOUT_MS = 10000 };

bool writer_connect(struct writer *writer, const char *path, bool is_new, struct error *error)
{
    struct database *database = &writer->database;
    *database = (struct database){.path = text_copy(path)};
    writer->failed = false;
    if (!(database->connection = database_connect(path, SQLITE_OPEN_READWRITE, error)))
        return false;
    sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* Until the first durable commit there is nothing to lose, and no need to wait for the disk.
     * Large pages take fewer system calls. */
    return database_exec(database,
                         is_new ? "PRAGMA synchronous = OFF; PRAGMA page_size = 16384"
                                : "PRAGMA synchronous = NORMAL",
                         error) &&
           database_exec(database,
                         "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;"
                         " PRAGMA cache_size = -4096; PRAGMA secure_delete = OFF",
                         error) &&
           database_begin(database, error);
}

bool writer_connect_temporary(struct writer *writer, struct error *error)
{
    struct database *database = &writer->database;
    *database = (struct database){.path = text_copy("a temporary file")};
    return sqlite3_open("", &database->connection) ? database_fail(database, error)
                                                   : database_begin(database, error);
}

void writer_disconnect(struct writer *writer)
{
    map_free_all(&writer->frame_pages);
    compressor_release(&writer->compressor);
    database_release(&writer->database);
    sqlite3_close(writer->database.connection);
    writer->database.connection = NULL;
}

bool database_begin(struct database *database, struct error *error)
{
    return database_exec(database, "BEGIN", error);
}

bool database_commit(struct database *database, struct error *error)
{
    return database_exec(database, "COMMIT", error);
}

/* Through SQLite's own descriptor, since closing another would drop its locks. */
static bool sync_file(struct database *database, int which, struct error *error)
{
    sqlite3_file *file = NULL;
    sqlite3_file_control(database->connection, "main", which, &file);
    return !file || !file->pMethods || !file->pMethods->xSync(file, SQLITE_SYNC_NORMAL) ||
           fail(error, "cannot write %s: %s", database->path, strerror(errno));
}

bool database_sync(struct database *database, struct error *error)
{
    return sync_file(database, SQLITE_FCNTL_FILE_POINTER, error) &&
           sync_file(database, SQLITE_FCNTL_JOURNAL_POINTER, error);
}

bool database_fold_log(struct database *database, struct error *error)
{
    return database_exec(database, "PRAGMA synchronous = NORMAL; PRAGMA wal_checkpoint", error);
}

/* The copy's pages are small, since each large row leaves a quarter of a page unused. */
bool database_compact_into(struct database *database, const char *path, struct error *error)
{
    return database_exec(database, "PRAGMA page_size = 1024", error) &&
           database_run(database, error, "VACUUM INTO ?", "t", path);
}

bool database_is_ruined(const struct database *database)
{
    int cause = sqlite3_errcode(database->connection);
    return cause == SQLITE_NOTADB || cause == SQLITE_CORRUPT;
}

void apply_journals(const char *path)
{
    struct error ignored;
    sqlite3 *connection = database_connect(path, SQLITE_OPEN_READWRITE, &ignored);
    if (connection)
        sqlite3_exec(connection, "PRAGMA schema_version", NULL, NULL, NULL);
    sqlite3_close(connection);
}
