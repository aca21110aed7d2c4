#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "cli/arguments.h"
#include "cli/query_progress.h"
#include "store/notes.h"
#include "store/workers.h"

#define COMMAND(name) extern const struct command name##_command;
#include "cli/command_list.h"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/command_list.h"
#undef COMMAND
};

enum { EXIT_USAGE = 2 };

static void print_overview(FILE *file)
{
    fputs("Usage: tracedb COMMAND [ARGUMENT]...\n\n"
          "Decode a hardware instruction trace once, then query it in milliseconds.\n\n"
          "Commands:\n",
          file);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(file, "  %-11s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`tracedb COMMAND --help` describes a command, with an example.\n"
          "`tracedb --version` prints the version.\n",
          file);
}

bool declare_gaps(struct invocation *invocation, const struct range *range, struct error *error)
{
    struct gap_summary gaps;
    if (!range_gap_summary(invocation->store, range, &gaps, error))
        return false;
    output_gaps(invocation->output, &gaps);
    return true;
}

/* Times count from the machine's boot, not from the trace's start, so a range easily misses it. */
static void explain_empty_range(const struct invocation *invocation)
{
    vec_each (span, &invocation->range)
        if (span->first < span->end)
            return;
    struct range_text text = option_range(invocation);
    if (text.from || text.to)
        output_notice(NULL, "no instruction ran in the range; `tracedb threads` shows each "
                            "thread's instructions and times");
}

static bool open_store(struct invocation *invocation, struct error *error)
{
    uint64_t jobs = option_number(invocation, "jobs", 0);
    if (option_given(invocation, "jobs") && jobs - 1 >= MAX_WORKERS)
        return fail_usage(error, "--jobs takes a number from 1 to %d", MAX_WORKERS);
    invocation->store = store_open(invocation->operands[0], error);
    if (!invocation->store || (!(invocation->command->traits & KEEPS_LOCK) &&
                               !store_allow_new_notes(invocation->store, error)))
        return false;
    invocation->store->jobs = (unsigned)jobs;
    show_query_progress(invocation->store);
    if (!invocation->store->finished)
        output_notice(NULL, "%s is partial: answers cover only what is indexed so far",
                      invocation->operands[0]);
    if (!(invocation->command->traits & TAKES_RANGE))
        return true;
    if (!range_resolve(invocation->store, option_range(invocation), &invocation->range, error))
        return false;
    explain_empty_range(invocation);
    return true;
}

static bool invoke(struct invocation *invocation, struct error *error)
{
    const struct command *command = invocation->command;
    invocation->output = output_create(invocation->format);
    bool ok = (!(command->traits & READS_STORE) || open_store(invocation, error)) &&
              command->run(invocation, error);
    if (!ok) /* there is no answer to qualify */
        output_gaps(invocation->output, &(struct gap_summary){0});
    struct error later;
    ok &= output_finish(invocation->output, ok ? error : &later);
    vec_free(&invocation->range);
    if (invocation->store)
        store_close(invocation->store);
    return ok;
}

static int run_command(const struct command *command, int count, char **arguments)
{
    struct invocation invocation = {.command = command};
    struct error error = {0};
    bool ok = arguments_parse(&invocation, count, arguments, &error);
    if (ok && option_given(&invocation, "help"))
        print_command_help(&invocation);
    else if (ok)
        ok = invoke(&invocation, &error);
    arguments_release(&invocation);
    if (ok)
        return EXIT_SUCCESS;
    output_notice(NULL, "%s", error.message);
    if (error.code != ERROR_USAGE)
        return EXIT_FAILURE;
    fprintf(stderr, "Try `tracedb %s --help`.\n", command->name);
    return EXIT_USAGE;
}

static int dispatch(int count, char **arguments)
{
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then a failed write, like a full disk */
    const char *name = arguments[1];
    if (strcmp(name, "--version") == 0) {
        puts("tracedb " TRACEDB_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
        if (count == 2) {
            print_overview(stdout);
            return EXIT_SUCCESS;
        }
        name = arguments[2];
        arguments[2] = "--help";
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return run_command(commands[i], count - 1, arguments + 1);

    if (!TRACEDB_INDEXER && strcmp(name, "index") == 0)
        output_notice(NULL,
                      "this build only answers queries: it was made with TRACEDB_INDEXER=OFF");
    else
        output_notice(NULL, "unknown command '%s'; `tracedb --help` lists them", name);
    return EXIT_USAGE;
}

int main(int count, char **arguments)
{
    int status = dispatch(count, arguments);
    if (status != EXIT_SUCCESS || (fflush(stdout) == 0 && !ferror(stdout)))
        return status;
    output_notice(NULL, "cannot write the output: %s", strerror(errno));
    return EXIT_FAILURE;
}
