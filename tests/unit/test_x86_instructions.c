/* The quick decoder of common x86 instructions, against Zydis. */
#include <string.h>

#include "indexer/image/x86_common.h"
#include "tests/unit/support.h"

/* False if it leaves the instruction to Zydis. */
static bool check(const uint8_t *code)
{
    struct instruction quick, true_one;
    if (!x86_decode_common(code, MAX_INSTRUCTION_BYTES, &quick))
        return false;
    assert_true(x86_decode_with_zydis(ISA_X86_64, code, MAX_INSTRUCTION_BYTES, &true_one));
    assert_int_equal(quick.size, true_one.size);
    assert_int_equal(quick.displacement, true_one.displacement);
    assert_int_equal(quick.class, true_one.class);
    assert_int_equal(quick.flow, true_one.flow);
    assert_int_equal(quick.target_isa, true_one.target_isa);
    assert_int_equal(quick.binding, true_one.binding);
    assert_int_equal(quick.conditional, true_one.conditional);
    assert_int_equal(quick.ends_block, true_one.ends_block);
    return true;
}

static void test_every_prefix_opcode_and_modrm(void **state)
{
    (void)state;
    static const uint8_t sibs[] = {0x24, 0xc5}; /* with and without a base */
    size_t common = 0;
    for (unsigned rex = 0x3f; rex < 0x50; rex++)
        for (unsigned rest = 0; rest < 1 << 18; rest++) {
            uint8_t code[MAX_INSTRUCTION_BYTES], *at = code;
            memset(code, (uint8_t)(rest * 37), sizeof code);
            if (rex >= 0x40)
                *at++ = (uint8_t)rex;
            if (rest >> 17)
                *at++ = 0x0f;
            *at++ = (uint8_t)(rest >> 9);
            *at++ = (uint8_t)(rest >> 1);
            *at = sibs[rest & 1];
            common += check(code);
        }
    assert_true(common > 1000000);
}

static void test_an_instruction_that_is_cut_short_is_none(void **state)
{
    (void)state;
    static const uint8_t call[] = {0xe8, 1, 2, 3};
    struct instruction instruction;
    assert_false(x86_decode(ISA_X86_64, call, sizeof call, &instruction));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_prefix_opcode_and_modrm),
        cmocka_unit_test(test_an_instruction_that_is_cut_short_is_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
