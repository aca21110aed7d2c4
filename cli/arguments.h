/* From a command's declaration to its parsed arguments and its --help. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "cli/command.h"

/* Starts the inquiry, which the caller releases also after a failure. STORE is the option "store".
 * arguments[0] is the command's name. */
bool arguments_parse(struct command command, int count, char **arguments, struct inquiry *inquiry,
                     struct error *error);

/* After arguments_parse(). */
void print_command_help(const struct inquiry *inquiry);

#endif
