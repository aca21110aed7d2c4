#include <string.h>

#include "indexer/image/spaces.h"
#include "tests/unit/support.h"

static struct spaces *spaces;

static int set_up(void **state)
{
    (void)state;
    spaces = spaces_create();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    spaces_destroy(spaces);
    return 0;
}

static void map(int32_t space, uint64_t tsc, uint64_t start, uint64_t end, uint32_t module)
{
    spaces_map(spaces, &(struct mapping){space, tsc, {start, end, 0x1000, module}});
}

/* Module 0 if there is none. */
static struct region find(int32_t space, uint64_t tsc, uint64_t address)
{
    struct space_view view = spaces_view(spaces, space, tsc);
    struct region region;
    return spaces_find(spaces, &view, address, &region) ? region : (struct region){0};
}

static void assert_region(struct region region, uint64_t start, uint64_t end, uint64_t offset,
                          uint32_t module)
{
    assert_int_equal(region.module, module);
    assert_int_equal(region.start, start);
    assert_int_equal(region.end, end);
    assert_int_equal(region.offset, offset);
}

static void a_later_mapping_cuts_an_earlier_one(void **state)
{
    (void)state;
    map(7, 10, 100, 200, 1);
    map(7, 20, 140, 160, 2);
    spaces_seal(spaces);
    assert_region(find(7, 19, 150), 100, 200, 0x1000, 1);
    assert_region(find(7, 20, 139), 100, 140, 0x1000, 1);
    assert_region(find(7, 20, 140), 140, 160, 0x1000, 2);
    assert_region(find(7, UNKNOWN, 160), 160, 200, 0x1000 + 60, 1);
    assert_int_equal(find(7, 20, 200).module, 0);
    assert_int_equal(find(7, 20, UINT64_MAX).module, 0);
    assert_int_equal(find(8, 20, 150).module, 0);
}

static void a_lagging_time_takes_the_next_mapping_but_not_across_an_exec(void **state)
{
    (void)state;
    map(7, 10, 100, 200, 1);
    map(7, 20, 150, 300, 2);
    map(7, 30, 250, 300, 3);
    spaces_exec(spaces, 7, 40);
    map(7, 50, 400, 500, 4);
    spaces_seal(spaces);
    assert_int_equal(find(7, 15, 160).module, 1);
    assert_region(find(7, 15, 260), 200, 300, 0x1000 + 50, 2);
    assert_int_equal(find(7, 39, 450).module, 0);
    assert_int_equal(find(7, 40, 450).module, 4);
    assert_int_equal(find(7, 40, 160).module, 0);
}

static void a_view_lasts_until_its_own_space_or_the_shared_one_changes(void **state)
{
    (void)state;
    map(7, 10, 100, 200, 1);
    map(8, 15, 100, 200, 2);
    map(SPACE_SHARED, 20, 900, 1000, 3);
    map(7, 30, 100, 200, 4);
    spaces_seal(spaces);
    assert_int_equal(spaces_view(spaces, 7, 10).until, 20);
    assert_int_equal(spaces_view(spaces, 7, 20).until, 30);
    assert_int_equal(spaces_view(spaces, 7, 30).until, UNKNOWN);
    assert_int_equal(spaces_view(spaces, 7, 10).version, spaces_view(spaces, 7, 19).version);
    assert_int_not_equal(spaces_view(spaces, 7, 19).version, spaces_view(spaces, 7, 20).version);
    assert_int_not_equal(spaces_view(spaces, 7, 19).version, spaces_view(spaces, 8, 19).version);
    assert_int_not_equal(spaces_view(spaces, 9, 0).version, 0);
}

enum { ADDRESSES = 64, SPACES = 4, STEPS = 400 };

/* The plain way: for each time and space, the mapping at every address. Space 0 is the shared. */
static uint32_t model[STEPS + 1][SPACES][ADDRESSES];
static uint64_t model_starts[STEPS + 1];

static uint32_t next_random(uint32_t below)
{
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(seed >> 33) % below;
}

static void take_random_step(uint32_t step)
{
    memcpy(model[step], model[step - 1], sizeof model[step]);
    int32_t space = (int32_t)next_random(SPACES), parent = 1 + (int32_t)next_random(SPACES - 1);
    uint32_t choice = space ? next_random(20) : 2;
    if (choice == 0) {
        spaces_exec(spaces, space, step);
        memset(model[step][space], 0, sizeof model[step][space]);
    } else if (choice == 1) {
        spaces_fork(spaces, space, parent, step);
        memcpy(model[step][space], model[step - 1][parent], sizeof model[step][space]);
    } else {
        uint32_t start = next_random(ADDRESSES), size = 1 + next_random(12);
        uint32_t end = MIN_OF(start + size, ADDRESSES);
        map(space ? space : SPACE_SHARED, step, start, end, step);
        model_starts[step] = start;
        for (uint32_t address = start; address < end; address++)
            model[step][space][address] = step;
    }
}

static uint32_t model_at(uint32_t step, int32_t space, uint64_t address)
{
    return model[step][space][address] ? model[step][space][address] : model[step][0][address];
}

static void random_histories_agree_with_a_table(void **state)
{
    (void)state;
    for (int32_t space = 1; space < SPACES; space++)
        spaces_exec(spaces, space, 0);
    for (uint32_t step = 1; step <= STEPS; step++)
        take_random_step(step);
    spaces_seal(spaces);
    for (uint32_t step = 0; step <= STEPS; step++) {
        for (uint32_t place = ADDRESSES; place < SPACES * ADDRESSES; place++) {
            int32_t space = (int32_t)(place / ADDRESSES);
            uint32_t address = place % ADDRESSES, module = model_at(step, space, address);
            struct region region = find(space, step, address);
            if (!module) {
                assert_true(!region.module || region.module > step);
                continue;
            }
            assert_int_equal(region.module, module);
            assert_int_equal(region.offset, 0x1000 + region.start - model_starts[module]);
            assert_in_range(address, region.start, region.end - 1);
            for (uint64_t inside = region.start; inside < region.end; inside++)
                assert_int_equal(model_at(step, space, inside), module);
        }
    }
}

static void many_mappings_and_forks_are_all_kept(void **state)
{
    (void)state;
    enum { COUNT = 50000 };
    for (uint32_t i = 1; i <= COUNT; i++) {
        map(1, i, (COUNT - i + 1) * 16ULL, (COUNT - i + 2) * 16ULL, i);
        map(1, i, 0, 16, i);
        spaces_fork(spaces, (int32_t)i + 1, 1, i);
    }
    spaces_seal(spaces);
    for (uint32_t i = 1; i <= COUNT; i++) {
        assert_int_equal(find((int32_t)i + 1, UNKNOWN, 8).module, i);
        assert_int_equal(find(1, UNKNOWN, (COUNT - i + 1) * 16ULL).module, i);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_later_mapping_cuts_an_earlier_one),
        TEST(a_lagging_time_takes_the_next_mapping_but_not_across_an_exec),
        TEST(a_view_lasts_until_its_own_space_or_the_shared_one_changes),
        TEST(random_histories_agree_with_a_table),
        TEST(many_mappings_and_forks_are_all_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
