#include "indexer/pipeline/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_ATTEMPTS = 25, LOCK_PAUSE_US = 20000, BUSY_TIMEOUT_MS = 10000 };

static bool fail_on(struct error *error, const char *action, const char *path)
{
    return fail(error, "cannot %s %s: %s", action, path, strerror(errno));
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool output_check(const char *path, const char *input, bool force, struct error *error)
{
    struct stat existing, source;
    if (stat(path, &existing))
        return errno == ENOENT || fail_on(error, "write", path);
    if (!S_ISREG(existing.st_mode))
        return fail(error, "%s is not a regular file; -o names the store itself", path);
    if (!stat(input, &source) && is_same_file(&existing, &source))
        return fail(error, "%s is the input; give the store another name", path);
    return force || fail(error, "%s exists; replace it with --force", path);
}

/* A killed run takes a moment to let go, and one that finishes removes the file that it locked. */
static bool take_lock(struct output *output, struct error *error)
{
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        struct stat held, named;
        output->lock = open(output->partial, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (output->lock < 0)
            return fail_on(error, "write", output->partial);
        if (!flock(output->lock, LOCK_EX | LOCK_NB) && !fstat(output->lock, &held) &&
            !stat(output->partial, &named) && is_same_file(&held, &named))
            return true;
        close(output->lock);
        usleep(LOCK_PAUSE_US);
    }
    return fail(error, "another tracedb is writing %s", output->path);
}

bool output_lock(struct output *output, const char *path, bool force, struct error *error)
{
    *output = (struct output){path, text_format("%s.partial", path), force, -1};
    if (take_lock(output, error))
        return true;
    free(output->partial);
    return false;
}

bool output_is_empty(const struct output *output)
{
    struct stat file;
    return !fstat(output->lock, &file) && file.st_nlink && !file.st_size;
}

void output_unlock(struct output *output)
{
    close(output->lock);
    free(output->partial);
}

static void remove_beside(const char *path, const char *suffix)
{
    char *name = text_format("%s%s", path, suffix);
    unlink(name);
    free(name);
}

static void remove_side_files(const struct output *output)
{
    static const char *const suffixes[] = {"-wal", "-shm", "-journal", "-copy", "-copy-journal"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        remove_beside(output->partial, suffixes[i]);
}

void output_clear(const struct output *output)
{
    if (!ftruncate(output->lock, 0))
        remove_side_files(output);
}

void output_remove(const struct output *output)
{
    /* Emptied first: without its log, it would pass for an earlier, broken state. */
    output_clear(output);
    unlink(output->partial);
}

bool output_connect(const struct output *output, struct writer *writer, struct error *error)
{
    struct database *database = &writer->database;
    bool is_new = output_is_empty(output);
    *database = (struct database){.path = text_copy(output->partial)};
    writer->failed = false;
    if (!(database->connection = database_connect(output->partial, SQLITE_OPEN_READWRITE, error)))
        return false;
    sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* Until the first durable commit there is nothing to lose, and no need to wait for the disk. */
    return database_exec(database,
                         is_new ? "PRAGMA synchronous = OFF" : "PRAGMA synchronous = NORMAL",
                         error) &&
           database_exec(database,
                         "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;"
                         " PRAGMA cache_size = -16384; PRAGMA secure_delete = OFF; BEGIN",
                         error);
}

void output_disconnect(struct writer *writer)
{
    database_release(&writer->database);
    sqlite3_close(writer->database.connection);
    writer->database.connection = NULL;
}

static bool commit(struct writer *writer, struct error *error)
{
    if (!writer->failed)
        return database_exec(&writer->database, "COMMIT", error);
    *error = writer->error;
    return false;
}

static bool sync_path(const char *path, struct error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = descriptor >= 0 && (!fsync(descriptor) || errno == EINVAL);
    if (!ok)
        (void)fail_on(error, "write", path);
    if (descriptor >= 0)
        close(descriptor);
    return ok;
}

static bool sync_folder_of(const char *path, struct error *error)
{
    char *copy = text_copy(path);
    bool ok = sync_path(dirname(copy), error);
    free(copy);
    return ok;
}

/* Moving the log into the file syncs both, but a reader can put that off. */
static bool make_durable(struct database *database, struct error *error)
{
    char *log = text_format("%s-wal", database->path);
    bool ok = sync_path(log, error) && sync_folder_of(log, error) &&
              database_exec(database, "PRAGMA synchronous = NORMAL; PRAGMA wal_checkpoint", error);
    free(log);
    return ok;
}

bool output_commit(struct writer *writer, bool durably, struct error *error)
{
    return commit(writer, error) && (!durably || make_durable(&writer->database, error)) &&
           database_exec(&writer->database, "BEGIN", error);
}

bool output_totals(struct writer *writer, struct index_progress *totals, struct error *error)
{
    struct database *database = &writer->database;
    sqlite3_stmt *row = database_query(
        database, error,
        "SELECT sum(instructions), count(*), (SELECT count(*) FROM errors) FROM threads", "");
    if (database_step(database, row, error) != 1)
        return false;
    *totals = (struct index_progress){.instructions = column_u64(row, 0),
                                      .threads = column_u64(row, 1),
                                      .errors = column_u64(row, 2)};
    sqlite3_reset(row);
    return true;
}

bool output_publish(const struct output *output, struct writer *writer, struct error *error)
{
    char *copy = text_format("%s%s-copy", *output->partial == '/' ? "" : "./", output->partial);
    unlink(copy);
    bool ok = commit(writer, error) &&
              database_run(&writer->database, error, "VACUUM INTO ?", "t", copy) &&
              sync_path(copy, error) && output_check(output->path, "", output->replaces, error);
    if (ok) {
        remove_beside(output->path, "-journal"); /* an old store's would be applied to the new */
        ok = (!rename(copy, output->path) || fail_on(error, "write", output->path)) &&
             sync_folder_of(output->path, error);
    }
    unlink(copy);
    free(copy);
    return ok;
}
