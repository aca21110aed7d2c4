/* The commands: every question, and those of cli/commands/, which write. These are declared as
 * questions are, so that parsing, --help and the exit status follow alike from the declaration. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "query/engine/question.h"

enum command_traits {
    READS_STORE = 1, /* STORE comes before the operands, and is opened; -j */
    PRINTS_ROWS = 2, /* --json and --csv */
};

struct command {
    const struct question *question;
    unsigned traits;
};

extern const struct question index_command, note_command, export_command, report_command;
extern const struct question view_command, debug_command;

#endif
