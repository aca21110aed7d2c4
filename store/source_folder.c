#include "store/source_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/sources.h"

bool source_folder_find(const char *path, struct source_folder *folder, struct error *error)
{
    struct stat status;
    if (!realpath(path, folder->path) || stat(folder->path, &status))
        return fail(error, "%s: %s", path, strerror(errno));
    size_t length = strlen(folder->path);
    if (!S_ISDIR(status.st_mode) || length + 1 == PATH_MAX)
        return fail(error, "%s is not a folder", path);
    if (length > 1)
        memcpy(folder->path + length, "/", 2);
    return true;
}

/* Gives "/a/c" for "../a/./b/../c". `out` has room for two bytes more than `path`. */
static void normalize(const char *path, char *out)
{
    char *end = out;
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length == 2 && path[0] == '.' && path[1] == '.') {
            while (end > out && *--end != '/')
                ;
        } else if (length > (*path == '.')) {
            *end++ = '/';
            end = mempcpy(end, path, length);
        }
    }
    *end = '\0';
}

static bool is_source(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_size <= MAX_SOURCE_BYTES;
}

static bool read_file(const char *path, struct buffer *text)
{
    /* Even opening a device can have an effect. */
    struct stat status;
    if (lstat(path, &status) || !is_source(&status))
        return false;
    size_t size = (size_t)status.st_size;
    text->count = 0;
    vec_reserve(text, size);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return false;
    ssize_t got = fstat(file, &status) || !is_source(&status) ? -1 : 1;
    while (got > 0 && text->count < size &&
           (got = read(file, text->data + text->count, size - text->count)) > 0)
        text->count += (size_t)got;
    close(file);
    return got >= 0;
}

bool source_folder_locate(const struct source_folder *folder, const char *file, char real[PATH_MAX])
{
    char plain[PATH_MAX + 1], joined[2 * PATH_MAX + 1];
    struct stat status;
    if (strlen(file) >= PATH_MAX)
        return false;
    normalize(file, plain);
    for (const char *end = plain; (end = strchr(end, '/'));) {
        snprintf(joined, sizeof joined, "%s%s", folder->path, ++end);
        /* A shorter end would be another file, so a refusal is final. */
        if (realpath(joined, real))
            return !strncmp(real, folder->path, strlen(folder->path)) && !lstat(real, &status) &&
                   is_source(&status);
    }
    return false;
}

bool source_folder_read(const struct source_folder *folder, const char *file, struct buffer *text)
{
    char real[PATH_MAX];
    return source_folder_locate(folder, file, real) && read_file(real, text);
}
