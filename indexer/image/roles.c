#include "indexer/image/roles.h"

#include <fnmatch.h>
#include <string.h>

#include "indexer/image/demangle.h"
#include "store/base/vec.h"

struct rule {
    const char *pattern;
    size_t literal; /* characters before the first wildcard, which rule out most names cheaply */
    enum function_role role;
};

struct roles {
    char *text;
    vec(struct rule) rules;
    const char *const *switch_functions;
};

struct roles *roles_create(const char *const *switch_functions)
{
    static const char text[] = {
#include "indexer/image/roles.txt.inc"
    };
    static const char *const headings[ROLE_COUNT] = {
        [ROLE_STUB] = "[stub]",
        [ROLE_STACK_SWITCH] = "[stack_switch]",
        [ROLE_TASK_SWITCH] = "[task_switch]",
        [ROLE_SETJMP] = "[setjmp]",
        [ROLE_RETURN_THUNK] = "[return_thunk]",
        [ROLE_SCHEDULER] = "[scheduler]",
        [ROLE_RESUME] = "[resume]",
        [ROLE_EXIT] = "[exit]",
    };
    struct roles *roles = alloc_zeroed(1, sizeof *roles);
    roles->text = text_copy(text);
    roles->switch_functions = switch_functions;
    enum function_role role = ROLE_PLAIN;
    char *rest = roles->text;
    for (const char *line; (line = strsep(&rest, "\r\n"));) {
        for (enum function_role each = 0; each < ROLE_COUNT; each++) {
            if (headings[each] && !strcmp(line, headings[each]))
                role = each;
        }
        if (!strchr("#[", line[0]))
            vec_push(&roles->rules, (struct rule){line, strcspn(line, "*?["), role});
    }
    return roles;
}

void roles_destroy(struct roles *roles)
{
    vec_free(&roles->rules);
    free(roles->text);
    free(roles);
}

/* A user may give a C++ name as it is shown, without its parameters, or mangled. */
bool names_switch_function(const char *const *patterns, const char *symbol)
{
    char *shown = demangle(symbol);
    bool found = false;
    for (; *patterns && !found; patterns++) {
        size_t length = strlen(*patterns);
        found = !fnmatch(*patterns, symbol, 0) || !fnmatch(*patterns, shown, 0) ||
                (!strncmp(*patterns, shown, length) && strchr("(", shown[length]));
    }
    free(shown);
    return found;
}

enum function_role roles_find(const struct roles *roles, const char *symbol)
{
    if (roles->switch_functions && *roles->switch_functions &&
        names_switch_function(roles->switch_functions, symbol))
        return ROLE_STACK_SWITCH;
    vec_each (rule, &roles->rules) {
        if (rule->pattern[0] == symbol[0] && !strncmp(rule->pattern, symbol, rule->literal) &&
            !fnmatch(rule->pattern, symbol, 0))
            return rule->role;
    }
    return ROLE_PLAIN;
}
