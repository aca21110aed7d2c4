/* What happens when memory runs out. Code never checks an allocation: a failure leaves every
 * function up to the innermost ON_OUT_OF_MEMORY, whose pool holds what they had allocated. */
#ifndef STORE_BASE_RECOVERY_H
#define STORE_BASE_RECOVERY_H

#include <setjmp.h>

#include "store/base/pool.h"

/* The scopes that a thread is in form a chain. */
struct recovery_scope {
    struct recovery_scope *outer;
    struct pool *pool; /* of what is allocated in it; may be NULL */
    jmp_buf *jump;     /* may be NULL */
    /* May be NULL. Undoes what is no allocation, if memory runs out inside the scope. */
    void (*undo)(void *context);
    void *context;
};

void scope_enter(struct recovery_scope *scope);
void scope_leave(struct recovery_scope *scope);
/* Sets the thread's innermost scope, and returns the one before: for a change of stacks. */
struct recovery_scope *scope_exchange(struct recovery_scope *scope);
/* NULL if nobody keeps track. */
struct pool *current_pool(void);

/* Without an ON_OUT_OF_MEMORY, as in the indexer, this says so and aborts. */
_Noreturn void out_of_memory(void);

/* Until the end of the block. */
#define SCOPE(name, ...)                                                              \
    __attribute__((cleanup(scope_leave))) struct recovery_scope name = {__VA_ARGS__}; \
    scope_enter(&(name))

/* The statement after it runs if memory runs out in the rest of the block. It must return, and
 * release the pool once nothing refers to what is in it. */
#define ON_OUT_OF_MEMORY(owner)                                \
    jmp_buf recovery_point;                                    \
    SCOPE(recovery, .pool = (owner), .jump = &recovery_point); \
    if (setjmp(recovery_point))

/* Calls function(argument) if memory runs out in the rest of the block. */
#define UNDO_IF_OUT_OF_MEMORY(function, argument) \
    SCOPE(undoing, .pool = current_pool(), .undo = (function), .context = (argument))

#endif
