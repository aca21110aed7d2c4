#include "indexer/image/x86_common.h"

#include "store/base/bytes.h"

/* What follows an opcode. */
enum {
    IMMEDIATE_BYTES = 7, /* a mask for their number */
    PLAIN = 1 << 3,
    MODRM = 1 << 4,
    ONLY_MEMORY = 1 << 5,
    ONLY_REGISTER_0 = 1 << 6,
    GROWS_WITH_REX_W = 1 << 7,
    CALL = 1 << 8,
    JUMP = 1 << 9,
    CONDITIONAL = 1 << 10,
    RETURN = 1 << 11,
};

enum { ESCAPE = 0x0f, ESCAPED = 0x100, REX = 0x40, REX_W = 8 };

static unsigned form_of(unsigned opcode)
{
    if (opcode < REX && opcode % 8 < 4) /* add, or, adc, sbb, and, sub, xor, cmp */
        return MODRM;
    switch (opcode) {
    case 0x50 ... 0x5f: /* push, pop */
    case 0x90:          /* nop */
    case 0x98 ... 0x99: /* cdqe, cqo */
        return PLAIN;
    case 0x3c: /* cmp */
    case 0xa8: /* test */
        return PLAIN | 1;
    case 0x05: /* add */
    case 0x0d: /* or */
    case 0x25: /* and */
    case 0x2d: /* sub */
    case 0xa9: /* test */
    case 0x3d: /* cmp */
        return PLAIN | 4;
    case 0xb8 ... 0xbf: /* mov */
        return GROWS_WITH_REX_W | 4;
    case 0x63:                              /* movsxd */
    case 0x84 ... 0x8b:                     /* test, xchg, mov */
    case 0xd0 ... 0xd3:                     /* shifts */
    case ESCAPED + 0x10 ... ESCAPED + 0x11: /* movups */
    case ESCAPED + 0x28 ... ESCAPED + 0x29: /* movaps */
    case ESCAPED + 0x40 ... ESCAPED + 0x4f: /* cmov */
    case ESCAPED + 0x90 ... ESCAPED + 0x9f: /* set */
    case ESCAPED + 0xa3:                    /* bt */
    case ESCAPED + 0xaf:                    /* imul */
    case ESCAPED + 0xb6 ... ESCAPED + 0xb7: /* movzx */
    case ESCAPED + 0xbe ... ESCAPED + 0xbf: /* movsx */
        return MODRM;
    case 0x6b: /* imul */
    case 0x80: /* add to cmp */
    case 0x83:
    case 0xc0 ... 0xc1: /* shifts */
        return MODRM | 1;
    case 0x69:
    case 0x81:
        return MODRM | 4;
    case 0x8d: /* lea */
        return MODRM | ONLY_MEMORY;
    case 0xc6: /* mov */
    case 0xf6: /* test */
        return MODRM | ONLY_REGISTER_0 | 1;
    case 0xc7:
    case 0xf7:
        return MODRM | ONLY_REGISTER_0 | 4;
    case ESCAPED + 0x1f: /* nop */
        return MODRM | ONLY_REGISTER_0;
    case 0xc3:
        return RETURN;
    case 0xe8:
        return CALL | 4;
    case 0xe9:
        return JUMP | 4;
    case 0xeb:
        return JUMP | 1;
    case 0x70 ... 0x7f:
        return CONDITIONAL | 1;
    case ESCAPED + 0x80 ... ESCAPED + 0x8f:
        return CONDITIONAL | 4;
    default:
        return 0;
    }
}

/* With the SIB byte and the displacement. */
static size_t modrm_size(const uint8_t *modrm)
{
    unsigned mode = *modrm >> 6;
    if (mode == 3)
        return 1;
    size_t has_sib = *modrm % 8 == 4;
    bool has_no_base = !mode && modrm[has_sib] % 8 == 5;
    return 1 + has_sib + (mode == 2 || has_no_base ? 4 : mode);
}

bool x86_decode_common(const uint8_t *code, size_t size, struct instruction *instruction)
{
    if (size < MAX_INSTRUCTION_BYTES)
        return false;
    const uint8_t *at = code;
    unsigned rex = (*at & 0xf0) == REX ? *at++ : 0U, opcode = *at++;
    unsigned form = form_of(opcode == ESCAPE ? (unsigned)ESCAPED + *at++ : opcode);
    if (!form || (form & ONLY_MEMORY && *at >> 6 == 3) || (form & ONLY_REGISTER_0 && *at >> 3 & 7))
        return false;
    at += form & MODRM ? modrm_size(at) : 0;
    size_t immediate = form & GROWS_WITH_REX_W && rex & REX_W ? 8 : form & IMMEDIATE_BYTES;
    *instruction =
        (struct instruction){.size = (uint8_t)(at + immediate - code), .target_isa = ISA_X86_64};
    if (form & RETURN) {
        instruction->class = CLASS_RETURN;
        instruction->flow = FLOW_RETURN;
        instruction->ends_block = true;
    }
    if (!(form & (CALL | JUMP | CONDITIONAL)))
        return true;
    struct bytes distance = bytes_of(at, immediate);
    instruction->displacement = immediate == 1 ? (int8_t)*at : (int32_t)bytes_u32(&distance);
    instruction->class = form & CALL ? CLASS_CALL : form & JUMP ? CLASS_JUMP : CLASS_COND_JUMP;
    instruction->flow = FLOW_DIRECT;
    instruction->conditional = form & CONDITIONAL;
    instruction->ends_block = true;
    return true;
}
