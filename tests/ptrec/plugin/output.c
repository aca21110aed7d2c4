/* The recording's files. */
#include "recorder.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

static FILE *log_file;

void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

FILE *create_file(const char *name, ...)
{
    char path[PATH_MAX + NAME_MAX];
    int length = snprintf(path, PATH_MAX, "%s/", settings.folder);
    va_list arguments;
    va_start(arguments, name);
    vsnprintf(path + length, NAME_MAX, name, arguments);
    va_end(arguments);
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        abort();
    }
    return file;
}

void log_open(void)
{
    log_file = create_file("log");
}

void log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(log_file);
    vfprintf(log_file, format, arguments);
    fputc('\n', log_file);
    funlockfile(log_file);
    va_end(arguments);
}
