#include "indexer/pipeline/output.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexer/pipeline/replace.h"
#include "store/making/written.h"

enum { LOCK_ATTEMPTS = 100, LOCK_PAUSE_US = 20000 };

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
    return writer_connect(writer, output->partial, output_is_empty(output), error);
}

/* Moving the log into the file syncs both, but a reader can put that off. */
static bool make_durable(struct database *database, struct error *error)
{
    return database_sync(database, error) && sync_folder_of(database->path, error) &&
           database_fold_log(database, error);
}

bool output_commit(struct database *database, bool durably, struct error *error)
{
    return database_commit(database, error) && (!durably || make_durable(database, error)) &&
           database_begin(database, error);
}

bool output_totals(struct writer *writer, struct index_progress *totals, struct error *error)
{
    struct written_totals written;
    if (!written_totals(&writer->database, &written, error))
        return false;
    *totals = (struct index_progress){.instructions = written.instructions,
                                      .threads = written.threads,
                                      .errors = written.gap_rows};
    return true;
}

/* An old store's journal or log would be applied to the new one. Until that has its name the old
 * one needs them, so SQLite is first given the chance to fold them in. */
static void remove_old_journals(const char *path)
{
    static const char *const suffixes[] = {"-journal", "-wal", "-shm"};
    apply_journals(path);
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

/* The copy is never more open to others than the store that it replaces. */
static bool write_copy(const struct output *output, struct writer *writer, const char *copy,
                       struct error *error)
{
    int file = open(copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0)
        return fail_on(error, "write", copy);
    inherit_access(file, output->path, S_IRUSR | S_IWUSR);
    bool ok = database_compact_into(&writer->database, copy, error);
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
              writer_check(writer, error) && database_commit(&writer->database, error) &&
              write_copy(output, writer, copy, error) && give_name(output, copy, error);
    if (!ok)
        unlink(copy);
    ok = ok && sync_folder_of(output->path, error);
    free(copy);
    return ok;
}
