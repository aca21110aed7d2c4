/* The search for a PSB, which passes many bytes at once, against one that tries every place. */
#include "indexer/decode/pt/packets.h"
#include "tests/unit/support.h"

enum { TRACE_BYTES = 200 };

static void put_pairs(uint8_t *at, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        at[i] = i % 2 ? 0x82 : 0x02;
}

static const uint8_t *find_plainly(const uint8_t *at, const uint8_t *end)
{
    uint8_t psb[PSB_BYTES];
    put_pairs(psb, sizeof psb);
    const uint8_t *found = memmem(at, (size_t)(end - at), psb, sizeof psb);
    return found ? found : end;
}

/* The decoy is two bytes short of a PSB. */
static void check_every_end(size_t decoy, size_t place)
{
    uint8_t trace[TRACE_BYTES];
    memset(trace, 0x06, sizeof trace);
    put_pairs(trace + decoy, PSB_BYTES - 2);
    put_pairs(trace + place, PSB_BYTES);
    assert_ptr_equal(packet_find_psb(trace, trace + sizeof trace), trace + place);
    for (const uint8_t *end = trace; end <= trace + sizeof trace; end++)
        assert_ptr_equal(packet_find_psb(trace, end), find_plainly(trace, end));
}

static void test_a_psb_is_found_at_every_place(void **state)
{
    (void)state;
    for (size_t place = 0; place <= TRACE_BYTES - PSB_BYTES; place++)
        for (size_t decoy = 0; decoy <= TRACE_BYTES - PSB_BYTES; decoy++)
            if (decoy + PSB_BYTES <= place || decoy > place + PSB_BYTES)
                check_every_end(decoy, place);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_psb_is_found_at_every_place)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
