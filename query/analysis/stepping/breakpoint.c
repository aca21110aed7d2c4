#include "query/analysis/stepping/breakpoint.h"

#include <ctype.h>
#include <inttypes.h>

#include "query/analysis/stepping/hit_counts.h"
#include "query/engine/inlining.h"

enum { MAX_LINES_MOVED = 100 };

bool hit_condition_parse(const char *text, struct hit_condition *condition, struct error *error)
{
    *condition = (struct hit_condition){1, UNKNOWN, 1};
    const char *sign = text ? text + strspn(text, " ") : "";
    if (!*sign)
        return true;
    size_t length = strspn(sign, "<>=%");
    bool or_equal = length == 2 && sign[1] == '=' && *sign != '%';
    uint64_t number;
    if (length > 1U + or_equal ||
        !parse_count(sign + length + strspn(sign + length, " "), &number) || number > INT64_MAX ||
        (!number && *sign != '>'))
        return fail(error, "'%s' is not a hit count: write 5, >5, >=5, <5, <=5 or %%5", text);
    if (*sign == '%')
        condition->every = number;
    else if (*sign == '>')
        condition->first = MAX_OF(number + !or_equal, 1);
    else if (*sign == '<')
        condition->last = number - !or_equal;
    else
        condition->first = condition->last = number;
    return true;
}

bool breakpoint_at_name(struct breakpoint *breakpoint, const char *name, struct error *error)
{
    struct target *target = &breakpoint->target;
    target->line_starts = true;
    bool ok =
        target_is_function(name)
            ? functions_find_with_copies(&breakpoint->store, name, &target->functions, error) ||
                  target_of_other_name(breakpoint->store, name, target, error)
            : target_parse(breakpoint->store, name, target, error);
    return ok && (target->functions.count || fail(error, "%s did not run in the trace", name));
}

bool breakpoint_at_address(struct breakpoint *breakpoint, uint64_t address, struct error *error)
{
    return target_address(breakpoint->store, address, &breakpoint->target, error) &&
           (breakpoint->target.functions.count ||
            fail(error, "no instruction at 0x%" PRIx64 " ran in the trace", address));
}

static const char *without_indent(const char *text)
{
    return text ? text + strspn(text, " \t") : "";
}

/* A blank line, a comment, a directive, a label, or the head of a function or block. */
static bool leads_to_next(const char *text, const char *next)
{
    text = without_indent(text);
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    const char *comment_end = strstr(text, "*/");
    if (!strncmp(text, "/*", 2) || (*text == '*' && (length == 1 || strchr(" /", text[1]))))
        return !comment_end || comment_end + 2 == text + length;
    return !length || *text == '#' || !strncmp(text, "//", 2) || strchr("{:", text[length - 1]) ||
           (*without_indent(next) == '{' && !strchr(";},", text[length - 1]));
}

bool breakpoint_at_line(struct breakpoint *breakpoint, struct source_text *text,
                        const char *const *files, size_t count, uint64_t line, struct error *error)
{
    breakpoint->target.line_starts = true;
    for (breakpoint->line = line; breakpoint->line < line + MAX_LINES_MOVED; breakpoint->line++) {
        for (size_t i = 0; i < count; i++)
            if (!target_add_line(breakpoint->store, files[i], breakpoint->line, &breakpoint->target,
                                 error))
                return false;
        if (breakpoint->target.functions.count)
            return true;
        const char *own, *next;
        if (!source_text_line(text, *files, breakpoint->line, &own, error) ||
            !source_text_line(text, *files, breakpoint->line + 1, &next, error))
            return false;
        if (!own || !leads_to_next(own, next))
            break;
    }
    return fail(error, "no code of this line ran in the trace");
}

static bool is_aimed_at(const struct breakpoint *breakpoint, const struct source_location *at)
{
    if (breakpoint->target.kind != TARGET_ENTRIES)
        return !breakpoint->line || at->line == breakpoint->line;
    vec_each (id, &breakpoint->target.functions) {
        const struct inlined_function *function =
            function_is_inlined(*id) ? catalog_function(breakpoint->store->view->catalog, *id)
                                     : NULL;
        if (function && at->inlined && !strcmp(function->row.name, at->inlined))
            return true;
    }
    return false;
}

unsigned breakpoint_hidden_frames(const struct breakpoint *breakpoint,
                                  const struct source_location *location)
{
    unsigned hidden = 0;
    for (; location && location->caller && !is_aimed_at(breakpoint, location); hidden++)
        location = location->caller;
    return hidden;
}

void breakpoint_release(struct breakpoint *breakpoint)
{
    map_each (entry, &breakpoint->threads)
        hit_counts_destroy(entry->value);
    map_free(&breakpoint->threads);
    target_release(&breakpoint->target);
}
