/* Which file a recorded path reaches, and how its text becomes lines. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "query/engine/source_text.h"
#include "store/sources.h"
#include "tests/unit/support.h"

static void put(const char *name, const char *text)
{
    scratch_file(name, text, strlen(text));
}

static int make_checkout(void **state)
{
    static struct store without_sources = {.format_version = 1};
    static struct source_text source;
    struct error error;
    *state = &source;
    return mkdir(scratch_path("checkout"), 0700) || mkdir(scratch_path("checkout/io"), 0700) ||
           !source_text_open(&source, &without_sources, scratch_path("checkout"), &error);
}

static int release(void **state)
{
    source_text_release(*state);
    return 0;
}

static const char *line_of(void **state, const char *path, uint64_t line)
{
    const char *text;
    struct error error;
    assert_ok(source_text_line(*state, path, line, &text, &error), error);
    return text;
}

static void the_longest_end_of_a_path_decides(void **state)
{
    put("checkout/read.c", "outer\n");
    put("checkout/io/read.c", "inner\n");
    assert_string_equal(line_of(state, "/build/app/io/read.c", 1), "inner");
    assert_string_equal(line_of(state, "../io/./disk/..//read.c", 1), "inner");
    assert_string_equal(line_of(state, "/build/app/net/read.c", 1), "outer");
    assert_null(line_of(state, "/build/app/thread.c", 1));
}

static void line_ends_and_byte_order_marks_do_not_show(void **state)
{
    put("checkout/clean.c", "one\n\nthree\n");
    put("checkout/windows.c", "\xef\xbb\xbfone\r\n\r\nthree\r\n");
    put("checkout/cut.c", "one\n\nthree");
    const char *const names[] = {"clean.c", "windows.c", "cut.c"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_null(line_of(state, names[i], 0));
        assert_string_equal(line_of(state, names[i], 1), "one");
        assert_string_equal(line_of(state, names[i], 2), "");
        assert_string_equal(line_of(state, names[i], 3), "three");
        assert_null(line_of(state, names[i], 4));
    }
}

static void no_path_leaves_the_folder(void **state)
{
    put("secret.c", "secret\n");
    put("checkout-secret.c", "secret\n");
    put("checkout/real.c", "real\n");
    assert_false(symlink("../secret.c", scratch_path("checkout/link.c")) ||
                 symlink("../checkout-secret.c", scratch_path("checkout/beside.c")) ||
                 symlink("..", scratch_path("checkout/up")) ||
                 symlink("real.c", scratch_path("checkout/alias.c")));
    const char *const paths[] = {scratch_path("secret.c"),
                                 "../secret.c",
                                 "io/../../secret.c",
                                 "link.c",
                                 "beside.c",
                                 "up/secret.c",
                                 "",
                                 "..",
                                 "/"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_null(line_of(state, paths[i], 1));
    assert_string_equal(line_of(state, "alias.c", 1), "real");
}

static void only_regular_files_of_a_sane_size_are_read(void **state)
{
    put("checkout/huge.c", "first\n");
    assert_false(truncate(scratch_path("checkout/huge.c"), MAX_SOURCE_BYTES + 1) ||
                 mkfifo(scratch_path("checkout/pipe.c"), 0600));
    assert_null(line_of(state, "huge.c", 1));
    assert_null(line_of(state, "pipe.c", 1));
    assert_null(line_of(state, "io", 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_longest_end_of_a_path_decides),
        cmocka_unit_test(line_ends_and_byte_order_marks_do_not_show),
        cmocka_unit_test(no_path_leaves_the_folder),
        cmocka_unit_test(only_regular_files_of_a_sane_size_are_read),
    };
    return cmocka_run_group_tests(tests, make_checkout, release);
}
