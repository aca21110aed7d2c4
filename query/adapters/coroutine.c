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

/* AddressSanitizer warns on swapcontext(), though it is told of the switch. */
__attribute__((noinline)) static void switch_sides(struct side *from, struct side *to,
                                                   bool for_good)
{
    struct recovery_scope *volatile scope = scope_exchange(NULL);
    void *fake_stack = NULL;
    volatile bool is_back = false;
    TELL_SANITIZER(__sanitizer_start_switch_fiber, for_good ? NULL : &fake_stack, to->stack,
                   to->stack_size);
    getcontext(&from->registers);
    if (!is_back) {
        is_back = true;
        setcontext(&to->registers);
    }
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
