#include "tests/unit/support.h"

#include <ftw.h>
#include <stdio.h>

#include "store/base/vec.h"

static char *folder;
static vec(char *) paths;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    vec_each (path, &paths)
        free(*path);
    vec_free(&paths);
    free(folder);
}

const char *scratch_path(const char *name)
{
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        folder = text_format("%s/tracedb-test-XXXXXX", parent ? parent : "/tmp");
        assert_non_null(mkdtemp(folder));
        atexit(remove_scratch);
    }
    vec_push(&paths, text_format("%s/%s", folder, name));
    return *vec_last(&paths);
}

const char *scratch_file(const char *name, const void *data, size_t size)
{
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(size ? fwrite(data, 1, size, file) : 0, size);
    assert_int_equal(fclose(file), 0);
    return path;
}
