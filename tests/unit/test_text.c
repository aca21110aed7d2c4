#include "query/engine/range.h"
#include "query/engine/text.h"
#include "tests/unit/support.h"

static void check_parser(bool (*parse)(const char *, uint64_t *), const char *text, uint64_t right)
{
    uint64_t value;
    if (!parse(text, &value))
        value = UNKNOWN;
    if (value != right)
        fail_test("'%s' is read as %llu", text, (unsigned long long)value);
}

static void counts_and_addresses(void **state)
{
    (void)state;
    check_parser(parse_count, "010", 10);
    check_parser(parse_count, "4,294,967,296", UINT64_C(1) << 32);
    check_parser(parse_address, "0XffffFFFF81000000", 0xffffffff81000000);
    const char *const bad[] = {
        "", "-1", "1,5", "1e3", "18446744073709551616", "0x", "0x-1", "0xg", "0x10000000000000000"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        check_parser(parse_count, bad[i], UNKNOWN);
        check_parser(parse_address, bad[i], UNKNOWN);
    }
}

static void durations_keep_every_digit(void **state)
{
    (void)state;
    check_parser(parse_duration, "9007199254.740993001s", 9007199254740993001);
    check_parser(parse_duration, "16.5s", 16500000000);
    check_parser(parse_duration, "12.1 µs", 12100);
    check_parser(parse_duration, "0", 0);
    const char *const bad[] = {"5", "1.5", "1,500ms", "s", "5min", "18446744074s"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        check_parser(parse_duration, bad[i], UNKNOWN);
}

static void numbers_for_people(void **state)
{
    (void)state;
    assert_string_equal(time_text(16000000151).text, "16.000000151s");
    assert_string_equal(duration_text(999).text, "999 ns");
    assert_string_equal(duration_text(12100).text, "12.1 µs");
    assert_string_equal(duration_text(999999).text, "1.00 ms");
    assert_string_equal(duration_text(UINT64_MAX).text, "18446744074 s");
    assert_string_equal(size_text(123456).text, "123 kB");
    assert_string_equal(count_text(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

static void positions_are_told_from_names(void **state)
{
    (void)state;
    assert_true(is_position("cpu3:end") && is_position("12") && is_position("7:1000tsc"));
    assert_false(is_position("main") || is_position("std::end") || is_position(":5"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_and_addresses),
        cmocka_unit_test(durations_keep_every_digit),
        cmocka_unit_test(numbers_for_people),
        cmocka_unit_test(positions_are_told_from_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
