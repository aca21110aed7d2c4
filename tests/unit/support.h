/* What every unit test includes. */
#ifndef TESTS_UNIT_SUPPORT_H
#define TESTS_UNIT_SUPPORT_H

/* How many of the seeds to try: each takes many times as long under the sanitizers. */
#ifdef __SANITIZE_ADDRESS__
#define SAMPLED(seeds) (((seeds) + 3) / 4)
#else
#define SAMPLED(seeds) (seeds)
#endif

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* the name belongs to store/base/error.h; tests use fail_test() */

#include "store/base/error.h"

#define fail_test(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))

/* Checks the result of a call that reports to `error`, a struct error. */
#define assert_ok(call, error)                \
    do {                                      \
        if (!(call))                          \
            fail_test("%s", (error).message); \
    } while (0)

/* A path in a folder that is removed when the program exits, as is the string. */
const char *scratch_path(const char *name);

/* Writes a file there and returns its path. */
const char *scratch_file(const char *name, const void *data, size_t size);

#endif
