#include "recorder.h"

#include <Zydis/Zydis.h>

static enum kind kind_of(const ZydisDecodedInstruction *i)
{
    bool direct = i->raw.imm[0].is_relative;
    switch (i->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return CONDITIONAL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return direct ? JUMP : INDIRECT_JUMP;
    case ZYDIS_CATEGORY_CALL:
        return direct ? CALL : INDIRECT_CALL;
    case ZYDIS_CATEGORY_RET:
        return RETURN;
    case ZYDIS_CATEGORY_SYSCALL:
        return SYSCALL;
    case ZYDIS_CATEGORY_STRINGOP:
        return REPEAT;
    default:
        return PLAIN;
    }
}

static bool classify(struct block *b, const void *code, size_t size)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction i;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &i)))
        return false;
    b->kind = kind_of(&i);
    b->end = b->last + i.length;
    b->target = b->end + i.raw.imm[0].value.u;
    return true;
}

/* LOCK, or XCHG with memory. */
static bool is_atomic(const uint8_t *code, size_t size)
{
    size_t rex = code[0] >> 4 == 4;
    return code[0] == 0xf0 || (size > rex + 1 && (code[rex] | 1) == 0x87 && code[rex + 1] < 0xc0);
}

const struct architecture x86_64 = {
    .encoder = &pt_encoder,
    .is_atomic = is_atomic,
    .classify = classify,
    .sigaction = 13,
    .sigreturn = 15,
    .blocking = {202, 60, 231, 56, 9}, /* futex, exit, exit_group, clone, mmap */
};
