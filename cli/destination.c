#include "cli/destination.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "query/engine/text.h"

static const char *volatile unfinished;

static void remove_unfinished(int number)
{
    if (unfinished)
        unlink(unfinished);
    signal(number, SIG_DFL);
    raise(number);
}

static void remove_if_interrupted(const char *path)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    unfinished = path;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (signal(numbers[i], remove_unfinished) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
}

static bool fail_writing(const struct destination *destination, struct error *error)
{
    return fail(error, "cannot write %s: %s", destination->sink.path, strerror(errno));
}

/* A slip of the hand must not cost a night's indexing, or the recording. */
static bool is_precious(const char *path)
{
    char start[16] = {0};
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    size_t size = fread(start, 1, sizeof start - 1, file);
    fclose(file);
    return size && (!strcmp(start, "SQLite format 3") || !strncmp(start, "PERFILE2", 8));
}

bool destination_open(struct destination *destination, const struct inquiry *inquiry,
                      struct error *error)
{
    const char *path = option_text(inquiry, "output");
    *destination = (struct destination){.sink.path = path};
    if (!path || !*path)
        return fail_usage(error, "-o FILE is missing; `-o -` writes to standard output");
    if (strcmp(path, "-") == 0) {
        destination->sink = (struct sink){stdout, .path = "standard output"};
        return true;
    }
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists || S_ISREG(status.st_mode)) {
        if (exists && is_precious(path))
            return fail(error, "%s is a store or a recording, and is not replaced", path);
        destination->target = exists ? realpath(path, NULL) : text_copy(path);
        if (!destination->target)
            return fail_writing(destination, error);
        destination->temporary = text_format("%s.%d.tmp", destination->target, (int)getpid());
        remove_if_interrupted(destination->temporary);
    }
    FILE *file = destination->temporary ? fopen(destination->temporary, "wxe") : fopen(path, "we");
    destination->sink.file = file;
    return (file && (!exists || !destination->temporary ||
                     fchmod(fileno(file), status.st_mode & ACCESSPERMS) == 0)) ||
           fail_writing(destination, error);
}

bool destination_close(struct destination *destination, bool ok, struct error *error)
{
    struct sink *sink = &destination->sink;
    ok = ok && sink_flush(sink, error);
    if (sink->file && sink->file != stdout && fclose(sink->file) != 0 && ok)
        ok = fail_writing(destination, error);
    if (destination->temporary && sink->file) {
        if (ok && rename(destination->temporary, destination->target) != 0)
            ok = fail_writing(destination, error);
        if (!ok)
            unlink(destination->temporary);
    }
    if (ok)
        output_notice(NULL, "wrote %s to %s", size_text(sink->written).text, sink->path);
    vec_free(&sink->text);
    unfinished = NULL;
    free(destination->target);
    free(destination->temporary);
    return ok;
}

bool destination_check(const struct inquiry *inquiry, struct error *error)
{
    const char *path = option_text(inquiry, "output");
    struct stat status;
    if (path && !stat(path, &status) && S_ISFIFO(status.st_mode)) /* closing would end its reader */
        return true;
    struct destination destination;
    bool ok = destination_open(&destination, inquiry, error);
    destination_close(&destination, false, error);
    return ok;
}
