#include "indexer/pipeline/replace.h"

#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexer/input/input.h"
#include "store/making/old_notes.h"

enum { MAX_LINKS = 40 };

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
