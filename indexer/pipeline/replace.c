#include "indexer/pipeline/replace.h"
#include "store/notes.h"

#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexer/input/input.h"

enum { MAX_LINKS = 40, BUSY_TIMEOUT_MS = 10000 };

char *follow_links(const char *path)
{
    char *place = text_copy(path), target[PATH_MAX];
    ssize_t size;
    for (int i = 0; i < MAX_LINKS && (size = readlink(place, target, sizeof target - 1)) > 0; i++) {
        target[size] = '\0';
        char *next = path_beside(place, target);
        free(place);
        place = next;
    }
    return place;
}

bool is_replaceable(const char *path)
{
    enum { APPLICATION_WORD = 17 };
    union {
        uint32_t words[1024];
        char text[4096];
    } start = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, &start, sizeof start - 1);
    close(file);
    /* Bare traces have no signature, so no binary file is safe. A description is JSON or INI. */
    ssize_t printable = 0;
    while (isprint((unsigned char)start.text[printable]) ||
           isspace((unsigned char)start.text[printable]))
        printable++;
    return be32toh(start.words[APPLICATION_WORD]) == STORE_APPLICATION_ID ||
           (printable == size && !strpbrk(start.text, "{["));
}

void inherit_access(int descriptor, const char *model, unsigned extra)
{
    struct stat old;
    if (stat(model, &old))
        return;
    /* Rights that were meant for one group must not pass to another. */
    unsigned withheld = fchown(descriptor, (uid_t)-1, old.st_gid) ? S_IRWXG : 0;
    fchmod(descriptor, (old.st_mode & ACCESSPERMS & ~withheld) | extra);
}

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

/* Returns how many notes are left out. A store that cannot be read has none to keep. */
static size_t carry_notes(const char *path, struct writer *writer)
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

bool inherit_notes(const char *path, struct writer *writer, const struct index_observer *observer,
                   struct error *error)
{
    size_t left_out = carry_notes(path, writer);
    if (!left_out)
        return true;
    char *kept = text_format("%s.with-notes", path);
    for (unsigned number = 2; !access(kept, F_OK); number++) {
        free(kept);
        kept = text_format("%s.with-notes-%u", path, number);
    }
    /* Not every file system has links. */
    bool ok = !link(path, kept) || !rename(path, kept) ||
              fail(error, "cannot keep the notes of %s in %s: %s", path, kept, strerror(errno));
    if (ok)
        observer_notify(observer,
                        "the old store has %zu note%s on instructions that the new one lacks or "
                        "numbers differently, so it is kept as %s",
                        left_out, left_out == 1 ? "" : "s", kept);
    free(kept);
    return ok;
}
