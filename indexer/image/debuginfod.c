#include "indexer/image/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

/* Loaded on demand, since it brings some thirty libraries that every query would wait for. */
static struct {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_executable) *find[2];
} library;

bool debuginfod_load(struct error *error)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!handle)
        return fail(error, "--debuginfod needs libdebuginfod: %s", dlerror());
    library.begin = dlsym(handle, "debuginfod_begin");
    library.end = dlsym(handle, "debuginfod_end");
    library.find[DEBUGINFOD_EXECUTABLE] = dlsym(handle, "debuginfod_find_executable");
    library.find[DEBUGINFOD_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo");
    return true;
}

char *debuginfod_fetch(const struct build_id *id, enum debuginfod_file kind)
{
    debuginfod_client *client = id->size ? library.begin() : NULL;
    if (!client)
        return NULL;
    char *path = NULL;
    int descriptor = library.find[kind](client, id->bytes, id->size, &path);
    library.end(client);
    if (descriptor < 0)
        return NULL;
    close(descriptor);
    return path;
}
