/* The program's commands, run in this process. */
#ifndef TESTS_FUZZ_COMMANDS_H
#define TESTS_FUZZ_COMMANDS_H

#include "tests/fuzz/samples.h"

/* `path` may be NULL, or is the sample's file. Any number names a command. */
void run_command_on(const struct sample *sample, const char *path, unsigned number);

#endif
