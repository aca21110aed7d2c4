/* A hand-written stack switch, which `index --switch-function switch_stacks` must be told of. */
#include "mark.h"

/* Pushes the callee-saved registers, changes stacks, pops them and returns. */
void switch_stacks(void ***save, void **load);

#ifdef __x86_64__
enum { SAVED_WORDS = 8, RETURN_SLOT = 6 };
#define SWITCH                                                 \
    ".irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr\n" \
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"                       \
    ".irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr\n"
#else
enum { SAVED_WORDS = 24, RETURN_SLOT = 0 };
#define SWITCH                                                                              \
    ".irp r, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30; str x\\r, [sp, -16]!; .endr\n" \
    "mov x2, sp; str x2, [x0]; mov sp, x1\n"                                                \
    ".irp r, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19; ldr x\\r, [sp], 16; .endr\n"
#endif

__asm__(".text; .globl switch_stacks; .type switch_stacks, %function\n"
        "switch_stacks:\n" SWITCH "ret; .size switch_stacks, . - switch_stacks");

enum { STACK_WORDS = 4096 };

static _Alignas(16) void *stacks[2][STACK_WORDS];
static void **scheduler, **saved[2];

void left_step(void)
{
    mark();
    switch_stacks(&saved[0], scheduler);
    mark();
}

void left(void)
{
    for (;;)
        left_step();
}

void right_step(void)
{
    mark();
    switch_stacks(&saved[1], scheduler);
    mark();
}

void right(void)
{
    for (;;)
        right_step();
}

void create(int number, void (*function)(void))
{
    saved[number] = &stacks[number][STACK_WORDS - SAVED_WORDS];
    saved[number][RETURN_SLOT] = (void *)function;
}

void resume(int number)
{
    switch_stacks(&scheduler, saved[number]);
    mark();
}

int main(void)
{
    create(0, left);
    create(1, right);
    resume(0);
    resume(1);
    resume(0);
    resume(1);
    mark();
    return 0;
}
