#include "tests/unit/support.h"

#include "query/analysis/distribution.h"

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state ^ *state >> 29;
}

static int compare_numbers(const void *a, const void *b)
{
    return ORDER_OF(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void check_histogram(const struct distribution *distribution, const uint64_t *values,
                            size_t count, uint64_t resolution)
{
    struct histogram histogram = histogram_of(distribution, resolution);
    assert_in_range(histogram.buckets, 1, MAX_BUCKETS);
    assert_true(histogram.counts[0] && histogram.counts[histogram.buckets - 1]);
    size_t next = 0;
    for (size_t i = 0; i < histogram.buckets; i++) {
        assert_true(histogram.edges[i + 1] - histogram.edges[i] >= resolution);
        size_t first = next;
        for (; next < count && values[next] < histogram.edges[i + 1]; next++)
            assert_true(values[next] >= histogram.edges[i]);
        assert_int_equal(histogram.counts[i], next - first);
    }
    assert_int_equal(next, count);
}

static void merged_halves_match_a_sorted_array(void **state)
{
    (void)state;
    uint64_t seed = 1, values[300] = {0};
    for (unsigned round = 0; round < 2000; round++) {
        struct distribution halves[2] = {{0}};
        size_t count = 1 + next_random(&seed) % COUNT_OF(values);
        uint64_t least = round % 3 ? 0 : next_random(&seed) >> (2 + round % 61);
        for (size_t i = 0; i < count; i++) {
            values[i] = least + (next_random(&seed) >> (2 + round % 62) >> i % (1 + round % 17));
            distribution_add(&halves[i % 2], (struct frequency){values[i], 1});
        }
        distribution_merge(&halves[0], &halves[1]);
        distribution_sort(halves);
        qsort(values, count, sizeof *values, compare_numbers);
        for (unsigned percent = 0; percent <= 100; percent++) {
            size_t at = 0;
            while ((at + 1) * 100 < count * percent)
                at++;
            assert_int_equal(distribution_percentile(halves, percent), values[at]);
        }
        check_histogram(halves, values, count, round % 2 ? 1 : 333);
        distribution_release(&halves[0]);
        distribution_release(&halves[1]);
    }
}

static void the_widest_values_fit(void **state)
{
    (void)state;
    const uint64_t values[] = {0, 1, UNKNOWN - 1};
    struct distribution distribution = {0};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        distribution_add(&distribution, (struct frequency){values[i], 1});
    distribution_sort(&distribution);
    check_histogram(&distribution, values, COUNT_OF(values), 1);
    distribution_release(&distribution);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merged_halves_match_a_sorted_array),
        cmocka_unit_test(the_widest_values_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
