#include "store/base/recovery.h"

#include <stdio.h>
#include <stdlib.h>

static _Thread_local struct recovery_scope *innermost;

void scope_enter(struct recovery_scope *scope)
{
    scope->outer = scope_exchange(scope);
}

void scope_leave(struct recovery_scope *scope)
{
    innermost = scope->outer;
}

struct recovery_scope *scope_exchange(struct recovery_scope *scope)
{
    struct recovery_scope *before = innermost;
    innermost = scope;
    return before;
}

struct pool *current_pool(void)
{
    return innermost ? innermost->pool : NULL;
}

void out_of_memory(void)
{
    for (struct recovery_scope *scope; (scope = innermost);) {
        innermost = scope->outer;
        if (scope->jump)
            longjmp(*scope->jump, 1);
        if (scope->undo)
            scope->undo(scope->context);
    }
    fputs("tracedb: out of memory\n", stderr);
    abort();
}
