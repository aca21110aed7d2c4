#include <stdio.h>

#include "cli/arguments.h"

enum { LINE_WIDTH = 80, HELP_COLUMN = 28 };

static const char position_help[] =
    "POSITION is [THREAD:]POINT. POINT is an index (123456), a time (16.848655151s), a counter "
    "value (1000000123tsc) or end; any of those plus or minus an amount (end-50, 16.84s+10us); an "
    "amount alone, which counts from the other end of the range (+10us); or the first run of some "
    "code (parse+0x10). Without THREAD it means the only thread or, for a time, every "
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

void print_command_help(const struct inquiry *inquiry)
{
    const struct question *command = inquiry->question;
    bool takes_positions = false;
    printf("Usage: tracedb %s", command->name);
    vec_each (option, &inquiry->options.values) {
        const struct option_spec *spec = option->spec;
        takes_positions |= spec->value && strstr(spec->value, "POSITION");
        if (command->store_name && !strcmp(spec->name, "store"))
            printf(" %s", command->store_name);
        else if (is_operand(spec))
            printf(spec->letter == OPERAND ? " %s" : " [%s]", spec->value);
    }
    printf(" [OPTION]...\n\n");
    print_wrapped(command->description, 0);
    printf("\nOptions:\n");
    vec_each (option, &inquiry->options.values)
        if (!is_operand(option->spec))
            print_option(option->spec);
    if (takes_positions) {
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
