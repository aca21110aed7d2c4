#include "recorder.h"

#include <string.h>

/* Armv8.0. The distance to a direct target is a signed field of `width` bits at `shift`. */
static const struct {
    uint32_t mask, bits;
    enum kind kind;
    unsigned shift, width;
} forms[] = {
    {0xfc000000, 0x14000000, JUMP, 0, 26},         /* b */
    {0xfc000000, 0x94000000, CALL, 0, 26},         /* bl */
    {0xff000010, 0x54000000, CONDITIONAL, 5, 19},  /* b.cond */
    {0x7e000000, 0x34000000, CONDITIONAL, 5, 19},  /* cbz, cbnz */
    {0x7e000000, 0x36000000, CONDITIONAL, 5, 14},  /* tbz, tbnz */
    {0xfffffc1f, 0xd61f0000, INDIRECT_JUMP, 0, 0}, /* br */
    {0xfffffc1f, 0xd63f0000, INDIRECT_CALL, 0, 0}, /* blr */
    {0xfffffc1f, 0xd65f0000, RETURN, 0, 0},        /* ret */
    {0xffe0001f, 0xd4000001, SYSCALL, 0, 0},       /* svc */
    {0xfffff0ff, 0xd50330df, JUMP, 0, 0},          /* isb, which ETM traces like a jump */
};

static bool classify(struct block *b, const void *code, size_t size)
{
    uint32_t word;
    memcpy(&word, code, sizeof word);
    b->target = b->end = b->last + size;
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        if ((word & forms[i].mask) != forms[i].bits)
            continue;
        b->kind = forms[i].kind;
        if (forms[i].width) {
            uint64_t sign = 1ULL << (forms[i].width - 1);
            uint64_t field = (word >> forms[i].shift) % (2 * sign);
            b->target = b->last + 4 * ((field ^ sign) - sign);
        }
    }
    return true;
}

const struct architecture aarch64 = {
    .encoder = &etm_encoder,
    .classify = classify,
    .sigaction = 134,
    .sigreturn = 139,
    .blocking = {98, 93, 94, 220, 222}, /* futex, exit, exit_group, clone, mmap */
};
