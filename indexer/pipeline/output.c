#include "indexer/pipeline/output.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexer/pipeline/replace.h"

enum { LOCK_ATTEMPTS = 100, LOCK_PAUSE_US = 20000, BUSY_TIMEOUT_MS = 10000 };

/* What is added to the store's name, in the order of removal. */
#define PARTIAL ".partial"
#define COPY PARTIAL "-copy"
static const char *const side_suffixes[] = {PARTIAL "-wal", PARTIAL "-shm", PARTIAL "-journal",
                                            COPY "-journal", COPY};

static bool fail_on(struct error *error, const char *action, const char *path)
{
    return fail(error, "cannot %s %s: %s", action, path, strerror(errno));
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_beside(const struct stat *file, const char *path, const char *suffix)
{
    struct stat named;
    char *name = text_format("%s%s", path, suffix);
    bool same = !stat(name, &named) && is_same_file(file, &named);
    free(name);
    return same;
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

static bool fail_as_existing(struct error *error, const char *path)
{
    return fail(error, "%s exists; replace it with --force", path);
}

static bool fail_as_foreign(struct error *error, const char *path)
{
    return fail(error, "%s exists and is not a store, so even --force does not replace it", path);
}

/* A run that died just after naming its store left the copy behind as the store's second name. */
static void tidy_after_finished_run(const char *path, const struct stat *store)
{
    struct output output;
    struct error ignored;
    if (!is_beside(store, path, COPY) || !output_lock(&output, path, false, &ignored))
        return;
    if (sync_folder_of(path, &ignored))
        output_remove(&output);
    output_unlock(&output);
}

static bool check_place(const char *path, const char *input, bool force, struct error *error)
{
    struct stat existing, source;
    if (!stat(input, &source)) {
        bool in_the_way = is_beside(&source, path, "") || is_beside(&source, path, PARTIAL);
        for (size_t i = 0; i < COUNT_OF(side_suffixes); i++)
            in_the_way = in_the_way || is_beside(&source, path, side_suffixes[i]);
        if (in_the_way)
            return fail(error, "%s is the input; give the store another name", input);
    }
    if (stat(path, &existing))
        return errno == ENOENT || fail_on(error, "write", path);
    if (!S_ISREG(existing.st_mode))
        return fail(error, "%s is not a regular file; -o names the store itself", path);
    if (!is_replaceable(path))
        return fail_as_foreign(error, path);
    if (force)
        return true;
    tidy_after_finished_run(path, &existing);
    return fail_as_existing(error, path);
}

bool output_check(const char *path, const char *input, bool force, struct error *error)
{
    char *place = follow_links(path);
    bool ok = check_place(place, input, force, error);
    free(place);
    return ok;
}

/* A killed run takes a moment to let go, and one that finishes removes the file that it locked.
 * The lock is on a byte that SQLite leaves alone: on NFS, flock() would shut SQLite out. */
static bool take_lock(struct output *output, struct error *error)
{
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        struct stat held;
        output->lock = open(output->partial, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (output->lock < 0)
            return fail_on(error, "write", output->partial);
        if (!fcntl(output->lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1})) {
            if (!fstat(output->lock, &held) && is_beside(&held, output->path, PARTIAL))
                return true;
        } else if (errno != EAGAIN && errno != EACCES) {
            return fail_on(error, "lock", output->partial);
        }
        close(output->lock);
        output->lock = -1;
        usleep(LOCK_PAUSE_US);
    }
    return fail(error, "another tracedb is writing %s", output->path);
}

/* Ours is a store, a database without tables, or the zeros that a power cut can leave. */
static bool check_ownership(const struct output *output, struct error *error)
{
    enum { SCHEMA_VERSION = 10, APPLICATION_ID = 17, HEADER_WORDS = 25 };
    static const char magic[] = "SQLite format 3";
    static const uint32_t zeros[HEADER_WORDS];
    uint32_t header[HEADER_WORDS] = {0};
    if (pread(output->lock, header, sizeof header, 0) < 0)
        return fail_on(error, "read", output->partial);
    return !memcmp(header, zeros, sizeof header) ||
           (!memcmp(header, magic, sizeof magic) &&
            (!header[SCHEMA_VERSION] || be32toh(header[APPLICATION_ID]) == STORE_APPLICATION_ID)) ||
           fail(error, "%s is in the way, and tracedb did not write it; move it or delete it",
                output->partial);
}

bool output_lock(struct output *output, const char *path, bool force, struct error *error)
{
    char *place = follow_links(path);
    *output = (struct output){place, text_format("%s" PARTIAL, place), force, -1};
    if (take_lock(output, error) && check_ownership(output, error)) {
        inherit_access(output->lock, place, S_IRUSR | S_IWUSR);
        return true;
    }
    output_unlock(output);
    return false;
}

bool output_is_empty(const struct output *output)
{
    struct stat file;
    return !fstat(output->lock, &file) && file.st_nlink && !file.st_size;
}

void output_unlock(struct output *output)
{
    if (output->lock >= 0)
        close(output->lock);
    free(output->partial);
    free(output->path);
}

static void remove_beside(const char *path, const char *suffix)
{
    char *name = text_format("%s%s", path, suffix);
    unlink(name);
    free(name);
}

static void remove_side_files(const struct output *output)
{
    for (size_t i = 0; i < COUNT_OF(side_suffixes); i++)
        remove_beside(output->path, side_suffixes[i]);
}

void output_clear(const struct output *output)
{
    if (!ftruncate(output->lock, 0))
        remove_side_files(output);
}

/* The file goes first: without its log, it would pass for an earlier, broken state. Whoever is
 * reading it can go on. */
void output_remove(const struct output *output)
{
    if (!unlink(output->partial))
        remove_side_files(output);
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
    /* Until the first durable commit there is nothing to lose, and no need to wait for the disk.
     * Large pages take fewer system calls. */
    return database_exec(database,
                         is_new ? "PRAGMA synchronous = OFF; PRAGMA page_size = 16384"
                                : "PRAGMA synchronous = NORMAL",
                         error) &&
           database_exec(database,
                         "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;"
                         " PRAGMA cache_size = -4096; PRAGMA secure_delete = OFF; BEGIN",
                         error);
}

void output_disconnect(struct writer *writer)
{
    map_free_all(&writer->frame_pages);
    compressor_release(&writer->compressor);
    database_release(&writer->database);
    sqlite3_close(writer->database.connection);
    writer->database.connection = NULL;
}

/* Through SQLite's own descriptor, since closing another would drop its locks. */
static bool sync_file(struct database *database, int which, struct error *error)
{
    sqlite3_file *file = NULL;
    sqlite3_file_control(database->connection, "main", which, &file);
    return !file || !file->pMethods || !file->pMethods->xSync(file, SQLITE_SYNC_NORMAL) ||
           fail_on(error, "write", database->path);
}

/* Moving the log into the file syncs both, but a reader can put that off. */
static bool make_durable(struct database *database, struct error *error)
{
    return sync_file(database, SQLITE_FCNTL_FILE_POINTER, error) &&
           sync_file(database, SQLITE_FCNTL_JOURNAL_POINTER, error) &&
           sync_folder_of(database->path, error) &&
           database_exec(database, "PRAGMA synchronous = NORMAL; PRAGMA wal_checkpoint", error);
}

bool output_commit(struct database *database, bool durably, struct error *error)
{
    return database_exec(database, "COMMIT", error) &&
           (!durably || make_durable(database, error)) && database_exec(database, "BEGIN", error);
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

/* An old store's journal or log would be applied to the new one. Until that has its name the old
 * one needs them, so SQLite is first given the chance to fold them in. */
static void remove_old_journals(const char *path)
{
    static const char *const suffixes[] = {"-journal", "-wal", "-shm"};
    struct error ignored;
    sqlite3 *old = database_connect(path, SQLITE_OPEN_READWRITE, &ignored);
    if (old)
        sqlite3_exec(old, "PRAGMA schema_version", NULL, NULL, NULL);
    sqlite3_close(old);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        remove_beside(path, suffixes[i]);
}

static bool give_name(const struct output *output, const char *copy, struct error *error)
{
    if (!output->replaces && !access(output->path, F_OK))
        return fail_as_existing(error, output->path);
    remove_old_journals(output->path);
    /* A link replaces nothing, but not every file system has them. */
    if (!output->replaces && !link(copy, output->path))
        return true;
    if (!output->replaces && errno == EEXIST)
        return fail_as_existing(error, output->path);
    return !rename(copy, output->path) || fail_on(error, "write", output->path);
}

/* The copy is never more open to others than the store that it replaces. Its pages are small, since
 * each large row leaves a quarter of a page unused. */
static bool write_copy(const struct output *output, struct writer *writer, const char *copy,
                       struct error *error)
{
    int file = open(copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0)
        return fail_on(error, "write", copy);
    inherit_access(file, output->path, S_IRUSR | S_IWUSR);
    bool ok = database_exec(&writer->database, "PRAGMA page_size = 1024", error) &&
              database_run(&writer->database, error, "VACUUM INTO ?", "t", copy);
    inherit_access(file, output->path, 0);
    ok = ok && (!fsync(file) || errno == EINVAL || fail_on(error, "write", copy));
    close(file);
    return ok;
}

bool output_publish(const struct output *output, struct writer *writer,
                    const struct index_observer *observer, struct error *error)
{
    char *copy = text_format("%s%s" COPY, *output->path == '/' ? "" : "./", output->path);
    unlink(copy);
    bool replaces = output->replaces && !writer->failed && !access(output->path, F_OK);
    bool ok = (!replaces || is_replaceable(output->path) || fail_as_foreign(error, output->path)) &&
              (!replaces || inherit_notes(output->path, writer, observer, error)) &&
              writer_check(writer, error) && database_exec(&writer->database, "COMMIT", error) &&
              write_copy(output, writer, copy, error) && give_name(output, copy, error);
    if (!ok)
        unlink(copy);
    ok = ok && sync_folder_of(output->path, error);
    free(copy);
    return ok;
}
