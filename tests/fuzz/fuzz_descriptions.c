/* LLDB's JSON and a snapshot's INI files. An input is a whole folder: each file is a line
 * "=== NAME" and then its bytes. The first file is the one that is opened. */
#include "tests/fuzz/support.h"

enum { MAX_FILES = 32 };

static const char SEPARATOR[] = "\n=== ";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size, *at = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
    const char *first = NULL;
    for (int files = 0; at && files < MAX_FILES; files++) {
        char name[32] = "";
        at += strlen(SEPARATOR);
        for (size_t length = 0; at < end && *at++ != '\n' && length + 1 < sizeof name; length++)
            name[length] = (char)(at[-1] == '/' ? '_' : at[-1]);
        const uint8_t *start = at;
        at =
            start < end ? memmem(start, (size_t)(end - start), SEPARATOR, strlen(SEPARATOR)) : NULL;
        if (!name[0] || name[0] == '.')
            continue;
        const char *path = fuzz_file(name, start, (size_t)((at ? at : end) - start));
        first = first ? first : path;
    }
    if (first)
        check_input(first);
    fuzz_clear();
    return 0;
}
