#include "tests/fuzz/support.h"

#include <errno.h>
#include <fcntl.h>
#include <json-c/json.h>
#include <stdarg.h>
#include <unistd.h>

#include "indexer/input/recording.h"

static char *folder;
static vec(char *) paths;

void fuzz_fail(const char *message)
{
    fprintf(stderr, "failed: %s\nIts files are in %s\n", message, folder);
    abort();
}

static void remove_folder(void)
{
    fuzz_clear();
    rmdir(folder);
}

const char *fuzz_path(const char *name)
{
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        folder = text_format("%s/tracedb-fuzz-XXXXXX", parent ? parent : "/dev/shm");
        check(mkdtemp(folder));
        atexit(remove_folder);
    }
    vec_push(&paths, text_format("%s/%s", folder, name));
    return *vec_last(&paths);
}

const char *fuzz_file(const char *name, const void *data, size_t size)
{
    const char *path = fuzz_path(name);
    FILE *file = fopen(path, "wb");
    check(file && (!size || fwrite(data, size, 1, file)) && !fclose(file));
    return path;
}

void fuzz_clear(void)
{
    vec_each (path, &paths) {
        unlink(*path);
        free(*path);
    }
    paths.count = 0;
}

bool is_fuzz_path(const char *path)
{
    return folder && !strncmp(path, folder, strlen(folder)) && !strstr(path, "..");
}

/* The linker sends the project's calls of open() here. */
int __wrap_open(const char *path, int flags, ...)
{
    if (!is_fuzz_path(path)) {
        errno = ENOENT;
        return -1;
    }
    return openat(AT_FDCWD, path, flags, 0600);
}

json_object *parse_json(const char *text, size_t size)
{
    json_tokener *parser = json_tokener_new();
    json_tokener_set_flags(parser, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    json_object *value = json_tokener_parse_ex(parser, text, (int)size);
    if (!value)
        fuzz_fail(text_format("this is not JSON: %.*s", (int)size, text));
    json_tokener_free(parser);
    return value;
}

static void check_stretch(const struct trace_buffer *buffer, const struct stretch *stretch)
{
    uint64_t position = 0;
    vec_each (extent, &stretch->extents) {
        check(extent->position == position && extent->size);
        position += extent->size;
    }
    check(position == stretch->size);
    check(!stretch->loss || event_is_gap(stretch->loss_kind));
    uint8_t *bytes = alloc_resize(NULL, stretch->size + 1, 1);
    struct error error;
    check(stretch_read(buffer, stretch, 0, bytes, stretch->size, &error));
    free(bytes);
}

static void check_buffer(const struct recording *recording, const struct trace_buffer *buffer)
{
    check(!strpbrk(buffer->name, ": ") && buffer->name[strspn(buffer->name, "0123456789")]);
    for (const struct trace_buffer *other = recording->buffers.data; other < buffer; other++)
        check(strcmp(other->name, buffer->name) != 0);
    vec_each (stretch, &buffer->stretches)
        check_stretch(buffer, stretch);
    for (size_t i = 1; i < buffer->switches.count; i++)
        check(buffer->switches.data[i - 1].tsc <= buffer->switches.data[i].tsc);
}

static void check_mapping(const struct recording *recording, const struct mapping *mapping)
{
    struct space_view view = spaces_view(recording->spaces, mapping->space, mapping->tsc);
    check(view.version && (view.until > view.tsc || view.until == UNKNOWN));
    struct region region;
    uint64_t address = mapping->region.start;
    if (!spaces_find(recording->spaces, &view, address, &region))
        return;
    check(region.start <= address && address < region.end);
    struct module *module = modules_get(recording->modules, region.module);
    check(module && (module_open(module) || module->problem));
    uint8_t code[16];
    module_read(module, region.offset, code, sizeof code);
}

void check_input(const char *path)
{
    const struct index_options options = {.input = path, .output = path};
    struct error error = {0};
    struct recording *recording = recording_open(&options, &error);
    if (!recording) {
        check(strstr(error.message, folder));
        return;
    }
    vec_each (buffer, &recording->buffers)
        check_buffer(recording, buffer);
    vec_each (thread, &recording->threads)
        check(recording_thread(recording, thread->ref) == thread);
    const struct mapping *mappings;
    for (size_t count = spaces_mappings(recording->spaces, &mappings); count--;)
        check_mapping(recording, &mappings[count]);
    recording_close(recording);
}
