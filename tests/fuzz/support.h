/* What the fuzz targets share. They work in a folder of their own, and the code under test can
 * open nothing outside it, whatever paths an input names. */
#ifndef TESTS_FUZZ_SUPPORT_H
#define TESTS_FUZZ_SUPPORT_H

#include <stdio.h>
#include <string.h>

#include "store/base/bytes.h"
#include "store/base/error.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A broken promise is a finding, like a crash. */
_Noreturn void fuzz_fail(const char *message);
#define check(condition) ((condition) ? (void)0 : fuzz_fail(#condition))
#define check_ok(condition, error) ((condition) ? (void)0 : fuzz_fail((error).message))

/* A path in the folder. It lasts until fuzz_clear(), which also removes the file. */
const char *fuzz_path(const char *name);
const char *fuzz_file(const char *name, const void *data, size_t size);
void fuzz_clear(void);
bool is_fuzz_path(const char *path);

/* The text must be strict JSON in UTF-8. The caller releases the result. */
struct json_object *parse_json(const char *text, size_t size);

/* Opens an input: it must be refused with a message, or keep what recording.h promises. */
void check_input(const char *path);

#endif
