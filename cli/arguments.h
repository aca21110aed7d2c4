/* From a command's declaration to its parsed arguments and its --help. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "cli/command.h"

/* One for each option that the command has, given or not. */
struct option_value {
    const struct option_spec *spec;
    vec(const char *) texts; /* with a NULL after them */
    uint64_t number;
};

/* Fills in the options and operands. arguments[0] is the command's name. */
bool arguments_parse(struct invocation *invocation, int count, char **arguments,
                     struct error *error);
void arguments_release(struct invocation *invocation);

/* After arguments_parse(). */
void print_command_help(const struct invocation *invocation);

#endif
