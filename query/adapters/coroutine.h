/* A function on a stack of its own, which it can leave and come back to. A thread would not do:
 * the host of the SQL extension holds its connection's mutex while it waits for a row. */
#ifndef QUERY_ADAPTERS_COROUTINE_H
#define QUERY_ADAPTERS_COROUTINE_H

#include <setjmp.h>
#include <ucontext.h>

#include "store/base/alloc.h"

struct side {
    ucontext_t registers;
    jmp_buf place;
    bool has_place;
    const void *stack; /* for AddressSanitizer */
    size_t stack_size;
};

/* Start with it zeroed. It must not move. */
struct coroutine {
    void (*function)(void *context);
    void *context;
    void *stack;
    bool finished;
    struct side inside, outside;
};

void coroutine_create(struct coroutine *coroutine, void (*function)(void *context), void *context);

/* Runs the function until it yields or returns. It is in none of the caller's recovery scopes. */
void coroutine_resume(struct coroutine *coroutine);
void coroutine_yield(struct coroutine *coroutine);

/* The function must have returned, or never have started. */
void coroutine_release(struct coroutine *coroutine);

#endif
