#include <stdio.h>

#include "cli/arguments.h"

enum { LINE_WIDTH = 80, HELP_COLUMN = 28 };

static const char position_help[] =
    "POSITION is [THREAD:]POINT. POINT is an index (123456), a time (16.848655151s), a counter "
    "value (1000000123tsc) or end. Without THREAD it means the only thread or, for a time, every "
    "thread.";

/* The cursor is at `indent` already. */
static void print_wrapped(const char *text, int indent)
{
    for (int column = indent; *text;) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > LINE_WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text && *text++ == '\n')
            column = printf("\n\n%*s", indent, "") - 2;
    }
    putchar('\n');
}

static void print_option(const struct option_spec *spec)
{
    int column = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
    column += printf("--%s", spec->name);
    if (spec->value)
        column += printf(" %s", spec->value);
    if (column + 2 > HELP_COLUMN)
        column = printf("\n") - 1;
    printf("%*s", HELP_COLUMN - column, "");
    print_wrapped(spec->help, HELP_COLUMN);
}

void print_command_help(const struct invocation *invocation)
{
    const struct command *command = invocation->command;
    printf("Usage: tracedb %s %s [OPTION]...\n\n", command->name, command->operands);
    print_wrapped(command->description, 0);
    printf("\nOptions:\n");
    vec_each (option, &invocation->options)
        print_option(option->spec);
    if (command->traits & TAKES_RANGE || strstr(command->operands, "POSITION")) {
        putchar('\n');
        print_wrapped(position_help, 0);
    }
    printf("\nExample%s:\n", strchr(command->examples, '\n') ? "s" : "");
    for (const char *line = command->examples; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        printf("  %.*s\n", length, line);
        line += length;
    }
}
