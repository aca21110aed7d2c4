/* A fortified longjmp() refuses to go to another stack. */
#undef _FORTIFY_SOURCE

#include "query/adapters/coroutine.h"

#include <sys/mman.h>

#if __has_include(<sanitizer/common_interface_defs.h>)
#include <sanitizer/common_interface_defs.h>
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#define TELL_SANITIZER(function, ...) ((function) ? (function)(__VA_ARGS__) : (void)0)
#else
#define TELL_SANITIZER(function, ...) ((void)0)
#endif

/* As much as a main thread has; only the pages that are used take memory. */
enum { STACK_BYTES = 8 << 20, GUARD_BYTES = 64 << 10 };

/* makecontext() passes no pointer. */
static _Thread_local struct coroutine *starting;

/* Contexts cost two system calls a switch, for the signal mask, so they serve only for the first.
 * ThreadSanitizer cannot follow a longjmp() between stacks. */
__attribute__((noinline)) static void jump(struct side *from, struct side *to)
{
#ifdef __SANITIZE_THREAD__
    volatile bool is_back = false;
    getcontext(&from->registers);
    if (is_back)
        return;
    is_back = true;
#else
    if (_setjmp(from->place))
        return;
    from->has_place = true;
    if (to->has_place)
        _longjmp(to->place, 1);
#endif
    setcontext(&to->registers);
}

static void switch_sides(struct side *from, struct side *to, bool for_good)
{
    struct recovery_scope *scope = scope_exchange(NULL);
    void *fake_stack = NULL;
    TELL_SANITIZER(__sanitizer_start_switch_fiber, for_good ? NULL : &fake_stack, to->stack,
                   to->stack_size);
    jump(from, to);
    TELL_SANITIZER(__sanitizer_finish_switch_fiber, fake_stack, &to->stack, &to->stack_size);
    scope_exchange(scope);
}

static void start(void)
{
    struct coroutine *coroutine = starting;
    TELL_SANITIZER(__sanitizer_finish_switch_fiber, NULL, &coroutine->outside.stack,
                   &coroutine->outside.stack_size);
    coroutine->function(coroutine->context);
    coroutine->finished = true;
    switch_sides(&coroutine->inside, &coroutine->outside, true);
}

static void unmap(void *stack)
{
    munmap(stack, STACK_BYTES);
}

void coroutine_create(struct coroutine *coroutine, void (*function)(void *context), void *context)
{
    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    *coroutine = (struct coroutine){function, context,
                                    alloc_adopt(stack == MAP_FAILED ? NULL : stack, unmap),
                                    .inside = {.stack = stack, .stack_size = STACK_BYTES}};
    mprotect(stack, GUARD_BYTES, PROT_NONE);
    ucontext_t *registers = &coroutine->inside.registers;
    getcontext(registers);
    registers->uc_stack = (stack_t){.ss_sp = coroutine->stack, .ss_size = STACK_BYTES};
    makecontext(registers, start, 0);
}

void coroutine_resume(struct coroutine *coroutine)
{
    starting = coroutine;
    switch_sides(&coroutine->outside, &coroutine->inside, false);
}

void coroutine_yield(struct coroutine *coroutine)
{
    switch_sides(&coroutine->inside, &coroutine->outside, false);
}

void coroutine_release(struct coroutine *coroutine)
{
    pool_remove(coroutine->stack);
    if (coroutine->stack)
        unmap(coroutine->stack);
    coroutine->stack = NULL;
}
