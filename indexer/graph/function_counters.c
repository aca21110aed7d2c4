#include "indexer/graph/function_counters.h"

#include <string.h>

#include "store/frame.h"

enum { CACHE_LINE_BYTES = 64 };

char *stub_target_name(const struct function *function)
{
    if (function->role != ROLE_STUB)
        return NULL;
    char *name = function_display_name(function), *suffix = strrchr(name, '@');
    if (suffix && !strcmp(suffix, "@plt")) {
        *suffix = '\0';
        return name;
    }
    free(name);
    return NULL;
}

struct function_counter *counter_of(struct function_counters *counters, struct function *function)
{
    struct function_counter *counter = map_get(&counters->by_function, (uintptr_t)function);
    if (counter)
        return counter;
    char *target = stub_target_name(function);
    char *room = arena_alloc(&counters->arena, sizeof *counter + CACHE_LINE_BYTES);
    counter = (struct function_counter *)(room + -(uintptr_t)room % CACHE_LINE_BYTES);
    counter->function = function;
    counter->role = (uint8_t)function->role;
    counter->when_called =
        (struct frame_form){shape_after_call(function->role),
                            function->role != ROLE_STACK_SWITCH && function->role != ROLE_SETJMP &&
                                function->role != ROLE_TASK_SWITCH};
    counter->is_plt_stub = target;
    free(target);
    map_put(&counters->by_function, (uintptr_t)function, counter);
    return counter;
}

void function_counters_release(struct function_counters *counters)
{
    map_free(&counters->by_function);
    arena_free(&counters->arena);
}
