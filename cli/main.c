#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/heap.h"
#include "cli/printer.h"
#include "cli/terminal/output.h"
#include "cli/terminal/query_progress.h"
#include "query/adapters/sql/statements.h"
#include "query/questions/questions.h"
#include "store/notes.h"
#include "store/workers.h"

/* In the order of --help. Past the last, it has no question. */
static struct command command_at(size_t number)
{
    static const struct command last[] = {{&sql_question, READS_STORE | PRINTS_ROWS},
                                          {&note_command, PRINTS_ROWS},
                                          {&export_command, READS_STORE},
                                          {&report_command, READS_STORE},
                                          {&view_command, 0},
                                          {&debug_command, 0}};
#if TRACEDB_INDEXER
    if (!number--)
        return (struct command){&index_command, 0};
#endif
    for (const struct question *const *question = questions; *question; question++)
        if (!number--)
            return (struct command){*question, READS_STORE | PRINTS_ROWS};
    return number < COUNT_OF(last) ? last[number] : (struct command){0};
}

enum { EXIT_USAGE = 2, EXIT_OVER_LIMIT };

static void print_overview(FILE *file)
{
    fputs("Usage: tracedb COMMAND [ARGUMENT]...\n\n"
          "Decode a hardware instruction trace once, then query it in milliseconds.\n\n"
          "Commands:\n",
          file);
    const struct question *command;
    for (size_t i = 0; (command = command_at(i).question); i++)
        fprintf(file, "  %-11s%s\n", command->name, command->summary);
    fputs("\n`tracedb COMMAND --help` describes a command, with an example.\n"
          "`tracedb --version` prints the version.\n",
          file);
}

static bool ask_one(struct inquiry *inquiry, const char *path, struct error *error)
{
    if (!open_store_for(inquiry, path, error))
        return false;
    show_query_progress(inquiry->store);
    if (!inquiry->store->finished)
        output_notice(NULL, "%s is partial: answers cover only what is indexed so far", path);
    return print_answer(inquiry, NULL, error);
}

/* Fails if the first operand is no file, and a later one is a store. */
static bool check_order(const struct inquiry *inquiry, struct error *error)
{
    const char *first = option_text(inquiry, "store");
    for (const struct option_spec *spec = inquiry->question->options; spec && spec->name; spec++) {
        const char *later =
            is_operand(spec) && !is_path(spec) ? option_text(inquiry, spec->name) : NULL;
        if (later && access(first, F_OK) && looks_like_store(later))
            return fail_usage(error, "there is no store '%s'; give %s before the other arguments",
                              first, later);
    }
    return true;
}

static bool ask_stores(struct inquiry *inquiry, struct error *error)
{
    if (!check_order(inquiry, error))
        return false;
    if (option_given(inquiry, "jobs") && option_number(inquiry, "jobs", 0) - 1 >= MAX_WORKERS)
        return fail_usage(error, "--jobs takes a number from 1 to %d", MAX_WORKERS);
    if (!inquiry->question->merging)
        return ask_one(inquiry, option_text(inquiry, "store"), error);
    struct store_list list;
    bool ok = store_list_read(option_list(inquiry, "store"), &list, error) &&
              (list.is_many || option_given(inquiry, "merge")
                   ? print_answer(inquiry, &list, error)
                   : ask_one(inquiry, *list.paths.data, error));
    store_list_release(&list);
    return ok;
}

static bool ask_while_memory_lasts(struct inquiry *inquiry, struct error *error)
{
    ON_OUT_OF_MEMORY (NULL) {
        fputs("tracedb: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    heap_prepare();
    return ask_stores(inquiry, error);
}

static int run_command(struct command command, int count, char **arguments)
{
    struct inquiry inquiry;
    struct error error = {0};
    bool ok = arguments_parse(command, count, arguments, &inquiry, &error);
    if (ok && option_given(&inquiry, "help"))
        print_command_help(&inquiry);
    else if (ok)
        ok = command.traits & READS_STORE ? ask_while_memory_lasts(&inquiry, &error)
                                          : print_answer(&inquiry, NULL, &error);
    inquiry_release(&inquiry);
    store_close(inquiry.store);
    if (ok)
        return inquiry.is_over_limit ? EXIT_OVER_LIMIT : EXIT_SUCCESS;
    output_notice(NULL, "%s", error.message);
    if (error.code != ERROR_USAGE)
        return EXIT_FAILURE;
    fprintf(stderr, "Try `tracedb %s --help`.\n", command.question->name);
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
    struct command command;
    for (size_t i = 0; (command = command_at(i)).question; i++)
        if (strcmp(command.question->name, name) == 0)
            return run_command(command, count - 1, arguments + 1);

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
