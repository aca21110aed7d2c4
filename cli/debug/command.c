#include "cli/command.h"

#include <signal.h>
#include <unistd.h>

#include "cli/debug/server.h"
#include "store/base/recovery.h"

static bool run(struct inquiry *inquiry, struct error *error)
{
    ON_OUT_OF_MEMORY (NULL) {
        fputs("tracedb: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    if (isatty(STDIN_FILENO))
        fputs("tracedb: waiting for an editor's messages; `tracedb debug --help` says more\n",
              stderr);
    signal(SIGPIPE, SIG_IGN);
    return debug_serve(
        STDIN_FILENO, stdout,
        (struct debug_defaults){option_text(inquiry, "store"), option_text(inquiry, "source")},
        error);
}

const struct question debug_command = {
    .name = "debug",
    .summary = "step through a trace in an editor, in both directions",
    .description =
        "Speak the Debug Adapter Protocol on standard input and output. An editor such as VS Code, "
        "Neovim or Emacs starts this command, and then steps through the trace, forward and back, "
        "with breakpoints on lines, functions and instructions.\n"
        "Its launch configuration takes \"store\", unless STORE is given here, and optionally "
        "\"position\" and \"source\". debugger.md in the documentation has the set-up for each "
        "editor.",
    .examples = "tracedb debug app.tracedb --source .",
    .options =
        (const struct option_spec[]){
            {"store", OPTION_TEXT, "STORE", "the store", OPTIONAL_OPERAND},
            {"source", OPTION_TEXT, "DIR", "the checkout, if it is not where the program was built",
             0},
            {0},
        },
    .run = run,
};
