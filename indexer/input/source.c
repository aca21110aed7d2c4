/* Opening and reading the files of a recording. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexer/input/input.h"

enum { SPOOL_BYTES = 1 << 20, MANY_FILES = 128 };

static void add_file(struct recording *recording, const char *path, int descriptor, uint64_t size,
                     struct source *source)
{
    vec_push(&recording->files, (struct input_file){text_copy(path), descriptor});
    *source = (struct source){vec_last(&recording->files)->path, descriptor, size};
}

/* A bundle has a file for each thread, and the usual soft limit is 1024. */
static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit))
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

bool source_open(struct recording *recording, const char *path, struct source *source,
                 struct error *error)
{
    struct stat status;
    if (stat(path, &status))
        return fail(error, "%s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s: not a regular file", path);
    if (recording->files.count == MANY_FILES)
        raise_file_limit();
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return fail(error, "%s: %s", path, strerror(errno));
    add_file(recording, path, descriptor, (uint64_t)status.st_size, source);
    return true;
}

static bool write_all(int descriptor, const uint8_t *data, size_t size)
{
    while (size) {
        ssize_t written = write(descriptor, data, size);
        if (written < 0 && errno != EINTR)
            return false;
        data += MAX_OF(written, 0);
        size -= (size_t)MAX_OF(written, 0);
    }
    return true;
}

static void ignore_signal(int signal)
{
    (void)signal;
}

static bool copy_stream(int from, struct source *to, const char *folder, struct error *error)
{
    uint8_t *buffer = alloc_resize(NULL, SPOOL_BYTES, 1);
    bool ok = true;
    /* Ctrl-C is how people end a recording, and the stream cannot be had again. So the first one
     * is left to the recorder, which then closes the pipe. */
    struct sigaction once = {.sa_handler = ignore_signal, .sa_flags = (int)SA_RESETHAND}, before;
    sigaction(SIGINT, &once, &before);
    for (ssize_t size; ok && (size = read(from, buffer, SPOOL_BYTES)) != 0;) {
        if (size < 0)
            ok = errno == EINTR || fail(error, "%s: %s", to->path, strerror(errno));
        else if (write_all(to->descriptor, buffer, (size_t)size))
            to->size += (uint64_t)size;
        else
            ok = fail(error, "cannot keep a copy of %s in %s: %s", to->path, folder,
                      strerror(errno));
    }
    sigaction(SIGINT, &before, NULL);
    free(buffer);
    return ok;
}

/* Workers read trace in any order, which a pipe does not allow. */
static bool spool(struct recording *recording, int from, const char *name, const char *output,
                  struct source *source, struct error *error)
{
    char *folder = path_beside(output, ".");
    char *path = path_beside(output, ".tracedb-input-XXXXXX");
    int descriptor = mkostemp(path, O_CLOEXEC);
    bool ok = descriptor >= 0 ||
              fail(error, "cannot keep a copy of %s in %s: %s", name, folder, strerror(errno));
    if (ok) {
        unlink(path);
        add_file(recording, name, descriptor, 0, source);
        ok = copy_stream(from, source, folder, error);
    }
    free(path);
    free(folder);
    return ok;
}

bool source_open_input(struct recording *recording, const struct index_options *options,
                       struct source *source, struct error *error)
{
    const char *path = options->input;
    if (!strcmp(path, "-")) {
        if (isatty(STDIN_FILENO))
            return fail_usage(error, "standard input is a terminal; pipe a recording into it, as "
                                     "in: perf record -e intel_pt//u -o - PROGRAM | tracedb ...");
        return spool(recording, STDIN_FILENO, "standard input", options->output, source, error);
    }
    struct stat status;
    if (stat(path, &status) || !S_ISFIFO(status.st_mode))
        return source_open(recording, path, source, error);
    int pipe = open(path, O_RDONLY | O_CLOEXEC);
    if (pipe < 0)
        return fail(error, "%s: %s", path, strerror(errno));
    bool ok = spool(recording, pipe, path, options->output, source, error);
    close(pipe);
    return ok;
}

bool source_read(const struct source *source, uint64_t offset, void *out, size_t size,
                 struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(source->descriptor, (uint8_t *)out + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (!got || errno != EINTR)
            return fail(error, "%s: cannot read byte %" PRIu64 ": %s", source->path, offset + done,
                        got ? strerror(errno) : "the file has become shorter");
    }
    return true;
}

static bool check_text(const struct source *source, const char *text, struct error *error)
{
    if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2))
        return fail(error, "%s: the text is UTF-16; save it as UTF-8", source->path);
    if (strlen(text) < source->size)
        return fail(error, "%s: byte %zu is zero; expected UTF-8 text", source->path, strlen(text));
    return true;
}

char *source_text(const struct source *source, struct error *error)
{
    if (source->size > MAX_DESCRIPTION_BYTES) {
        error_set(error, ERROR_FAILED, "%s: a description may have %d MiB at most", source->path,
                  MAX_DESCRIPTION_BYTES >> 20);
        return NULL;
    }
    size_t size = (size_t)source->size;
    char *text = alloc_zeroed(size + 1, 1);
    if (!source_read(source, 0, text, size, error) || !check_text(source, text, error)) {
        free(text);
        return NULL;
    }
    if (!strncmp(text, "\xef\xbb\xbf", 3))
        memmove(text, text + 3, size - 2);
    return text;
}

char *path_beside(const char *file, const char *name)
{
    const char *slash = strrchr(file, '/');
    int length = slash && name[0] != '/' ? (int)(slash + 1 - file) : 0;
    return text_format("%.*s%s", length, file, name);
}
