/* Branches of A64, A32 and Thumb. Arm has no single return instruction before A64, so a return is
 * a branch through the link register, or a load of the PC from the stack. */
#include "indexer/image/instruction.h"
#include "store/base/bytes.h"

enum { CONDITION_ALWAYS = 14, CONDITION_NONE = 15 };

/* An encoding that branches to an address which it does not hold. The first match counts. */
struct indirect_form {
    uint32_t mask, value;
    enum instruction_class class;
};

static const struct indirect_form a64_forms[] = {
    {0xfeff0000, 0xd61f0000, CLASS_JUMP},       /* br, braa */
    {0xfeff0000, 0xd63f0000, CLASS_CALL},       /* blr, blraa */
    {0xffff0000, 0xd65f0000, CLASS_RETURN},     /* ret, retaa, retaasppcr */
    {0xffc0001f, 0x5500001f, CLASS_RETURN},     /* retaasppc */
    {0xffff0000, 0xd69f0000, CLASS_FAR_RETURN}, /* eret, eretaa */
    {0xfffffbff, 0xd6ff03e0, CLASS_FAR_RETURN}, /* texit */
    {0xffe0001f, 0xd4000001, CLASS_FAR_CALL},   /* svc */
    {0xffe0001e, 0xd4000002, CLASS_FAR_CALL},   /* hvc, smc */
};

static const struct indirect_form a32_forms[] = {
    {0xfe50ffff, 0xf8100a00, CLASS_FAR_RETURN}, /* rfe */
    {0xf0000000, 0xf0000000, CLASS_OTHER},      /* the rest of those without a condition */
    {0x0f000000, 0x0f000000, CLASS_FAR_CALL},   /* svc */
    {0x0fd000f0, 0x01400070, CLASS_FAR_CALL},   /* hvc, smc */
    {0x0fffffff, 0x0160006e, CLASS_FAR_RETURN}, /* eret */
    {0x0fffffff, 0x012fff1e, CLASS_RETURN},     /* bx lr */
    {0x0ffffff0, 0x012fff30, CLASS_CALL},       /* blx */
    {0x0fffffc0, 0x012fff00, CLASS_JUMP},       /* bx, bxj */
    {0x0e508000, 0x08508000, CLASS_FAR_RETURN}, /* ldm {pc}^ */
    {0x0e1f8000, 0x081d8000, CLASS_RETURN},     /* ldm sp, {pc} */
    {0x0e10a000, 0x0810a000, CLASS_RETURN},     /* ldm fp, {sp, pc} */
    {0x0e108000, 0x08108000, CLASS_JUMP},       /* ldm {pc} */
    {0x0e000010, 0x06000010, CLASS_OTHER},      /* media instructions */
    {0x0f5ff000, 0x041df000, CLASS_RETURN},     /* ldr pc, [sp], #n */
    {0x0c50f000, 0x0410f000, CLASS_JUMP},       /* ldr pc */
    {0x0e000090, 0x00000090, CLASS_OTHER},      /* multiplications, other loads and stores */
    {0x0d800000, 0x01000000, CLASS_OTHER},      /* comparisons, hints and msr */
    {0x0c10f000, 0x0010f000, CLASS_FAR_RETURN}, /* subs pc, movs pc */
    {0x0fffffff, 0x01a0f00e, CLASS_RETURN},     /* mov pc, lr */
    {0x0c00f000, 0x0000f000, CLASS_JUMP},       /* arithmetic into pc */
};

static const struct indirect_form narrow_thumb_forms[] = {
    {0xff00, 0xdf00, CLASS_FAR_CALL}, /* svc */
    {0xff00, 0xbd00, CLASS_RETURN},   /* pop {pc} */
    {0xfff8, 0x4770, CLASS_RETURN},   /* bx lr */
    {0xffff, 0x46f7, CLASS_RETURN},   /* mov pc, lr */
    {0xff80, 0x4780, CLASS_CALL},     /* blx */
    {0xff80, 0x4700, CLASS_JUMP},     /* bx */
    {0xfd87, 0x4487, CLASS_JUMP},     /* mov pc, add pc */
};

static const struct indirect_form wide_thumb_forms[] = {
    {0xffe0f000, 0xf7e08000, CLASS_FAR_CALL},   /* hvc, smc */
    {0xffffff00, 0xf3de8f00, CLASS_FAR_RETURN}, /* subs pc, lr */
    {0xffd0ffff, 0xe810c000, CLASS_FAR_RETURN}, /* rfedb */
    {0xffd0ffff, 0xe990c000, CLASS_FAR_RETURN}, /* rfeia */
    {0xfff0ffff, 0xf3c08f00, CLASS_JUMP},       /* bxj */
    {0xfff0ffe0, 0xe8d0f000, CLASS_JUMP},       /* tbb, tbh */
    {0xfe5f8000, 0xe81d8000, CLASS_RETURN},     /* ldm sp, {pc} */
    {0xfe508000, 0xe8108000, CLASS_JUMP},       /* ldm {pc} */
    {0xffffff00, 0xf85dfb00, CLASS_RETURN},     /* ldr pc, [sp], #n */
    {0xff70f000, 0xf850f000, CLASS_JUMP},       /* ldr pc */
};

static const struct {
    enum isa isa;
    uint32_t mask, value;
    enum binding binding;
} bound_forms[] = {
    {ISA_A64, 0xfffff0ff, 0xd50330df, BINDS_ATOM},        /* isb */
    {ISA_A64, 0xffffffe0, 0xd5233060, BINDS_ATOM},        /* tstart */
    {ISA_A64, 0xffffffdf, 0xd503205f, BINDS_WAIT_ATOM},   /* wfe, wfi */
    {ISA_A64, 0xffffffc0, 0xd5031000, BINDS_WAIT_ATOM},   /* wfet, wfit */
    {ISA_A32, 0xfff000f0, 0xf5700060, BINDS_ATOM},        /* isb */
    {ISA_A32, 0x0fff0fff, 0x0e070f95, BINDS_ATOM},        /* isb, as an operation of CP15 */
    {ISA_A32, 0x0ffffffe, 0x0320f002, BINDS_WAIT_ATOM},   /* wfe, wfi */
    {ISA_THUMB, 0xfffffff0, 0xf3bf8f60, BINDS_ATOM},      /* isb */
    {ISA_THUMB, 0xffff0fff, 0xee070f95, BINDS_ATOM},      /* isb, as an operation of CP15 */
    {ISA_THUMB, 0xffef0000, 0xbf200000, BINDS_WAIT_ATOM}, /* wfe, wfi */
    {ISA_THUMB, 0xfffffffe, 0xf3af8002, BINDS_WAIT_ATOM}, /* wfe.w, wfi.w */
};

static uint32_t field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static int32_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    int32_t sign = 1 << (width - 1);
    return ((int32_t)field(word, low, width) ^ sign) - sign;
}

static void match_indirect(const struct indirect_form *forms, size_t count, uint32_t word,
                           struct instruction *instruction)
{
    for (const struct indirect_form *form = forms; form < forms + count; form++) {
        if ((word & form->mask) != form->value)
            continue;
        if (form->class != CLASS_OTHER) {
            instruction->class = (uint8_t)form->class;
            instruction->flow = form->class == CLASS_RETURN ? FLOW_RETURN : FLOW_INDIRECT;
            instruction->ends_block = true;
        }
        return;
    }
}

/* `distance` is from the instruction's start. */
static void set_direct(struct instruction *instruction, enum instruction_class class,
                       int32_t distance)
{
    instruction->class = (uint8_t) class;
    instruction->flow = FLOW_DIRECT;
    instruction->displacement = distance - instruction->size;
    instruction->conditional = class == CLASS_COND_JUMP;
    instruction->ends_block = true;
}

static void make_conditional(struct instruction *instruction)
{
    instruction->conditional = instruction->flow != FLOW_NEXT;
    if (instruction->class == CLASS_JUMP)
        instruction->class = CLASS_COND_JUMP;
}

static void classify_a64(uint32_t word, struct instruction *instruction)
{
    if ((word & 0x1c000000) != 0x14000000) /* outside the group of branches and system calls */
        return;
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        set_direct(instruction, word >> 31 ? CLASS_CALL : CLASS_JUMP,
                   signed_field(word, 0, 26) * 4);
    else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
        set_direct(instruction, CLASS_COND_JUMP, signed_field(word, 5, 19) * 4);
    else if ((word & 0x7e000000) == 0x36000000) /* tbz */
        set_direct(instruction, CLASS_COND_JUMP, signed_field(word, 5, 14) * 4);
    else if ((word & 0x7e000000) == 0x74000000) /* cb<cc> */
        set_direct(instruction, CLASS_COND_JUMP, signed_field(word, 5, 9) * 4);
    else
        match_indirect(a64_forms, COUNT_OF(a64_forms), word, instruction);
}

static void classify_a32(uint32_t word, struct instruction *instruction)
{
    uint32_t condition = word >> 28, link = field(word, 24, 1);
    int32_t distance = 8 + signed_field(word, 0, 24) * 4;
    if (field(word, 25, 3) != 5) {
        match_indirect(a32_forms, COUNT_OF(a32_forms), word, instruction);
    } else if (condition == CONDITION_NONE) { /* blx, whose link bit selects a halfword */
        set_direct(instruction, CLASS_CALL, distance + 2 * (int32_t)link);
        instruction->target_isa = ISA_THUMB;
    } else {
        set_direct(instruction, link ? CLASS_CALL : CLASS_JUMP, distance);
    }
    if (condition < CONDITION_ALWAYS)
        make_conditional(instruction);
}

static void classify_narrow_thumb(uint32_t half, struct instruction *instruction)
{
    if (half >> 12 == 0xd && field(half, 8, 4) < CONDITION_ALWAYS)
        set_direct(instruction, CLASS_COND_JUMP, 4 + signed_field(half, 0, 8) * 2);
    else if ((half & 0xf800) == 0xe000)
        set_direct(instruction, CLASS_JUMP, 4 + signed_field(half, 0, 11) * 2);
    else if ((half & 0xf500) == 0xb100) /* cbz */
        set_direct(instruction, CLASS_COND_JUMP,
                   4 + (int32_t)(field(half, 9, 1) << 6 | field(half, 3, 5) << 1));
    else
        match_indirect(narrow_thumb_forms, COUNT_OF(narrow_thumb_forms), half, instruction);
}

/* Armv8.1-M: wls and wlstp skip a loop, le and letp repeat it; dls and vctp are no branches. */
static void classify_loop(uint32_t word, struct instruction *instruction)
{
    int32_t distance = (int32_t)(field(word, 1, 10) << 2 | field(word, 11, 1) << 1);
    uint32_t operation = field(word, 20, 3);
    bool has_register = field(word, 16, 4) != 15;
    if (has_register ? operation <= 4 : operation <= 2)
        set_direct(instruction, CLASS_COND_JUMP, has_register ? 4 + distance : 4 - distance);
}

static void classify_wide_thumb(uint32_t word, uint64_t offset, struct instruction *instruction)
{
    uint32_t sign = field(word, 26, 1), j1 = field(word, 13, 1), j2 = field(word, 11, 1);
    uint32_t low = field(word, 0, 11), kind = word & 0xf800d000;
    uint32_t near = sign << 19 | j2 << 18 | j1 << 17 | field(word, 16, 6) << 11 | low;
    uint32_t far = sign << 23 | (j1 ^ sign ^ 1) << 22 | (j2 ^ sign ^ 1) << 21 |
                   field(word, 16, 10) << 11 | low;
    int32_t distance = 4 + signed_field(far, 0, 24) * 2;
    if (kind == 0xf0008000 && field(word, 22, 4) < CONDITION_ALWAYS) {
        set_direct(instruction, CLASS_COND_JUMP, 4 + signed_field(near, 0, 20) * 2);
    } else if (kind == 0xf0009000 || kind == 0xf000d000) {
        set_direct(instruction, field(word, 14, 1) ? CLASS_CALL : CLASS_JUMP, distance);
    } else if (kind == 0xf000c000 && !(word & 1)) { /* blx counts from an aligned PC */
        set_direct(instruction, CLASS_CALL, distance - (int32_t)(offset & 2));
        instruction->target_isa = ISA_A32;
    } else if ((word & 0xff80f001) == 0xf000c001) {
        classify_loop(word, instruction);
    } else {
        match_indirect(wide_thumb_forms, COUNT_OF(wide_thumb_forms), word, instruction);
    }
}

bool arm_decode(enum isa isa, uint64_t offset, const uint8_t *code, size_t size,
                struct instruction *instruction)
{
    struct bytes bytes = bytes_of(code, size);
    uint32_t first = bytes_u16(&bytes);
    bool narrow = isa == ISA_THUMB && first < 0xe800;
    uint32_t second = narrow ? 0 : bytes_u16(&bytes);
    if (bytes.overrun)
        return false;
    *instruction = (struct instruction){.size = narrow ? 2 : 4, .target_isa = (uint8_t)isa};
    uint32_t word = isa == ISA_THUMB ? first << 16 | second : second << 16 | first;
    if (isa == ISA_A64)
        classify_a64(word, instruction);
    else if (isa == ISA_A32)
        classify_a32(word, instruction);
    else if (narrow)
        classify_narrow_thumb(first, instruction);
    else
        classify_wide_thumb(word, offset, instruction);
    for (size_t i = 0; i < COUNT_OF(bound_forms) && !instruction->ends_block; i++)
        if (bound_forms[i].isa == isa && (word & bound_forms[i].mask) == bound_forms[i].value) {
            instruction->binding = (uint8_t)bound_forms[i].binding;
            instruction->ends_block = true;
        }
    return true;
}

void thumb_follow_it(uint8_t *covered, const uint8_t *code, struct instruction *instruction)
{
    if (*covered) {
        --*covered;
        make_conditional(instruction);
    } else if (code[1] == 0xbf && code[0] & 0xf && code[0] >> 4 < CONDITION_ALWAYS) {
        *covered = (uint8_t)(4 - __builtin_ctz(code[0]));
    }
}
