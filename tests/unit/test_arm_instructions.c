/* Encodings and distances are those of LLVM's assembler. */
#include "indexer/image/instruction.h"
#include "store/base/alloc.h"
#include "tests/unit/support.h"

struct sample {
    const char *text;
    uint32_t encoding; /* wide Thumb: the first halfword is the high one */
    enum instruction_class class;
    int32_t distance; /* of a direct branch, from its own address */
    bool conditional, exchanges;
};

static struct instruction decode(enum isa isa, uint64_t offset, uint32_t encoding)
{
    bool wide_thumb = isa == ISA_THUMB && encoding >> 16;
    uint32_t word = wide_thumb ? encoding << 16 | encoding >> 16 : encoding;
    size_t size = isa == ISA_THUMB && !wide_thumb ? 2 : 4;
    struct instruction instruction;
    assert_false(arm_decode(isa, offset, (const uint8_t *)&word, size - 1, &instruction));
    assert_true(arm_decode(isa, offset, (const uint8_t *)&word, size, &instruction));
    assert_int_equal(instruction.size, size);
    return instruction;
}

static enum flow flow_of(const struct sample *sample)
{
    if (sample->class == CLASS_OTHER)
        return FLOW_NEXT;
    if (sample->class == CLASS_RETURN)
        return FLOW_RETURN;
    return sample->distance ? FLOW_DIRECT : FLOW_INDIRECT;
}

static void check(enum isa isa, const struct sample *samples, size_t count)
{
    enum isa other = isa == ISA_THUMB ? ISA_A32 : ISA_THUMB;
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        struct instruction found = decode(isa, 0x100, sample->encoding);
        int32_t distance = found.flow == FLOW_DIRECT ? found.size + found.displacement : 0;
        if (found.class != sample->class || found.flow != flow_of(sample) ||
            distance != sample->distance || found.conditional != sample->conditional ||
            found.target_isa != (sample->exchanges ? other : isa) ||
            found.ends_block != (sample->class != CLASS_OTHER || found.binding))
            fail_test("%s: class %s, flow %d, distance %d, conditional %d, target %s", sample->text,
                      class_name(found.class), found.flow, distance, found.conditional,
                      isa_name(found.target_isa));
    }
}

#define PLAIN(text, encoding, class)                   \
    {                                                  \
        text, encoding, CLASS_##class, 0, false, false \
    }
#define DIRECT(text, encoding, class, distance)               \
    {                                                         \
        text, encoding, CLASS_##class, distance, false, false \
    }
#define MAYBE(text, encoding, class, distance)               \
    {                                                        \
        text, encoding, CLASS_##class, distance, true, false \
    }
#define EXCHANGE(text, encoding, distance)                \
    {                                                     \
        text, encoding, CLASS_CALL, distance, false, true \
    }

static void a64(void **state)
{
    static const struct sample samples[] = {
        DIRECT("b", 0x17fffffe, JUMP, -8),
        DIRECT("bl", 0x94000400, CALL, 4096),
        MAYBE("b.ne", 0x54000081, COND_JUMP, 16),
        MAYBE("bc.eq", 0x54000090, COND_JUMP, 16),
        MAYBE("cbz", 0xb4ffffe1, COND_JUMP, -4),
        MAYBE("tbnz", 0x371c0002, COND_JUMP, -32768),
        PLAIN("br x16", 0xd61f0200, JUMP),
        PLAIN("braa x1, x2", 0xd71f0822, JUMP),
        PLAIN("blr x3", 0xd63f0060, CALL),
        PLAIN("blraaz x4", 0xd63f089f, CALL),
        PLAIN("ret", 0xd65f03c0, RETURN),
        PLAIN("retab", 0xd65f0fff, RETURN),
        PLAIN("eret", 0xd69f03e0, FAR_RETURN),
        PLAIN("svc", 0xd4000001, FAR_CALL),
        PLAIN("hvc", 0xd4000022, FAR_CALL),
        PLAIN("smc", 0xd4000003, FAR_CALL),
        PLAIN("brk", 0xd4200020, OTHER),
        PLAIN("isb", 0xd5033fdf, OTHER),
        PLAIN("ldr x30, [sp], #16", 0xf84107fe, OTHER),
    };
    (void)state;
    check(ISA_A64, samples, COUNT_OF(samples));
}

static void a32(void **state)
{
    static const struct sample samples[] = {
        DIRECT("b", 0xea000002, JUMP, 16),
        MAYBE("bne", 0x1afffffc, COND_JUMP, -8),
        DIRECT("bl", 0xeb000000, CALL, 8),
        MAYBE("blne", 0x1b000001, CALL, 12),
        EXCHANGE("blx", 0xfb000001, 14),
        PLAIN("blx r3", 0xe12fff33, CALL),
        PLAIN("bx lr", 0xe12fff1e, RETURN),
        MAYBE("bxeq lr", 0x012fff1e, RETURN, 0),
        PLAIN("bx r2", 0xe12fff12, JUMP),
        PLAIN("mov pc, lr", 0xe1a0f00e, RETURN),
        PLAIN("movs pc, lr", 0xe1b0f00e, FAR_RETURN),
        PLAIN("subs pc, lr, #4", 0xe25ef004, FAR_RETURN),
        MAYBE("addls pc, pc, r0, lsl #2", 0x908ff100, COND_JUMP, 0),
        PLAIN("pop {r4, pc}", 0xe8bd8010, RETURN),
        PLAIN("pop {pc}", 0xe49df004, RETURN),
        PLAIN("ldmdb fp, {fp, sp, pc}", 0xe91ba800, RETURN),
        PLAIN("ldm r0, {r1, pc}", 0xe8908002, JUMP),
        PLAIN("ldm sp!, {r0, pc}^", 0xe8fd8001, FAR_RETURN),
        PLAIN("ldr pc, [ip, #8]!", 0xe5bcf008, JUMP),
        PLAIN("rfeia sp!", 0xf8bd0a00, FAR_RETURN),
        PLAIN("eret", 0xe160006e, FAR_RETURN),
        PLAIN("svc", 0xef000000, FAR_CALL),
        PLAIN("hvc", 0xe1400070, FAR_CALL),
        PLAIN("smc", 0xe1600070, FAR_CALL),
        /* These have 15 where others name their destination. */
        PLAIN("pld [r0]", 0xf5d0f000, OTHER),
        PLAIN("msr cpsr_c, r0", 0xe121f000, OTHER),
        PLAIN("nop", 0xe320f000, OTHER),
        PLAIN("sdiv r0, r1, r2", 0xe710f211, OTHER),
    };
    (void)state;
    check(ISA_A32, samples, COUNT_OF(samples));
}

static void thumb(void **state)
{
    static const struct sample samples[] = {
        DIRECT("b", 0xe004, JUMP, 12),
        MAYBE("beq", 0xd0fc, COND_JUMP, -4),
        MAYBE("cbnz", 0xbbf8, COND_JUMP, 130),
        PLAIN("bx lr", 0x4770, RETURN),
        PLAIN("bx r3", 0x4718, JUMP),
        PLAIN("blx r3", 0x4798, CALL),
        PLAIN("mov pc, lr", 0x46f7, RETURN),
        PLAIN("add pc, r1", 0x448f, JUMP),
        PLAIN("pop {r4, pc}", 0xbd10, RETURN),
        PLAIN("svc", 0xdf01, FAR_CALL),
        PLAIN("udf", 0xde01, OTHER),
        PLAIN("it eq", 0xbf08, OTHER),
        DIRECT("b.w", 0xf7ffb800, JUMP, -4092),
        MAYBE("bne.w", 0xf040a000, COND_JUMP, 262148),
        DIRECT("bl", 0xf000d800, CALL, 8388612),
        EXCHANGE("blx", 0xf7ffeff8, -12),
        PLAIN("tbb [pc, r0]", 0xe8dff000, JUMP),
        PLAIN("pop.w {r4, r8, pc}", 0xe8bd8110, RETURN),
        PLAIN("ldr pc, [sp], #4", 0xf85dfb04, RETURN),
        PLAIN("ldr.w pc, [r0, r1, lsl #2]", 0xf850f021, JUMP),
        PLAIN("ldm.w r0, {r1, pc}", 0xe8908002, JUMP),
        PLAIN("subs pc, lr, #4", 0xf3de8f04, FAR_RETURN),
        PLAIN("rfeia sp!", 0xe9bdc000, FAR_RETURN),
        PLAIN("hvc.w", 0xf7e08000, FAR_CALL),
        PLAIN("smc", 0xf7f08000, FAR_CALL),
        PLAIN("isb", 0xf3bf8f6f, OTHER),
        PLAIN("pld [r0]", 0xf890f000, OTHER),
    };
    (void)state;
    check(ISA_THUMB, samples, COUNT_OF(samples));
}

static void thumb_blx_leads_to_a_whole_word(void **state)
{
    (void)state;
    assert_int_equal(0x102 + 4 + decode(ISA_THUMB, 0x102, 0xf7ffeff8).displacement, 0xf4);
}

/* The encodings are those of GNU as. */
static void low_overhead_loops(void **state)
{
    static const struct {
        uint32_t encoding;
        int32_t distance;
    } samples[] = {{0xf00fc805, -6} /* le lr */,   {0xf02fc007, -8} /* le */,
                   {0xf01fc807, -10} /* letp */,   {0xf040c805, 14} /* wls */,
                   {0xf020c003, 8} /* wlstp.32 */, {0xf040e001, 0} /* dls */,
                   {0xf00fe001, 0} /* lctp */,     {0xf0c0e005, 0} /* bf */};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct instruction found = decode(ISA_THUMB, 0, samples[i].encoding);
        assert_int_equal(found.class, samples[i].distance ? CLASS_COND_JUMP : CLASS_OTHER);
        assert_int_equal(found.displacement, samples[i].distance ? samples[i].distance - 4 : 0);
    }
}

static void it_block_makes_its_branch_conditional(void **state)
{
    static const uint16_t code[] = {0xbf04 /* itt eq */, 0x3001 /* addeq r0, #1 */,
                                    0x4718 /* bxeq r3 */, 0x4718 /* bx r3 */};
    static const enum instruction_class classes[] = {CLASS_OTHER, CLASS_OTHER, CLASS_COND_JUMP,
                                                     CLASS_JUMP};
    uint8_t covered = 0;
    (void)state;
    for (size_t i = 0; i < COUNT_OF(code); i++) {
        struct instruction instruction = decode(ISA_THUMB, 0, code[i]);
        thumb_follow_it(&covered, (const uint8_t *)&code[i], &instruction);
        assert_int_equal(instruction.class, classes[i]);
        assert_int_equal(instruction.conditional, classes[i] == CLASS_COND_JUMP);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a64),
        cmocka_unit_test(a32),
        cmocka_unit_test(thumb),
        cmocka_unit_test(thumb_blx_leads_to_a_whole_word),
        cmocka_unit_test(low_overhead_loops),
        cmocka_unit_test(it_block_makes_its_branch_conditional),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
