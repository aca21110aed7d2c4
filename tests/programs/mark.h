/* test_stacks.py knows the call stack that each call of mark() must have. */
#ifndef PROGRAMS_MARK_H
#define PROGRAMS_MARK_H

/* Names a place inside a function, for ptrec's --start and --gap. */
#define LABEL(name) __asm__ volatile(#name ":")

/* QEMU 7.2 enters x86-64 signal handlers with a misaligned stack. */
#ifdef __x86_64__
#define HANDLER __attribute__((force_align_arg_pointer))
#else
#define HANDLER
#endif

#ifdef __cplusplus
extern "C" void mark(void);
#endif

void mark(void)
{
    __asm__ volatile("");
}

#endif
