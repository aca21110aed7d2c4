/* A command is a file in cli/commands/ that defines `const struct command NAME_command`, and a line
 * in command_list.h. Parsing, --help and the exit status follow from the declaration. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "cli/output.h"

enum option_type {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_LIST,     /* text, and may be repeated */
    OPTION_COUNT,    /* a whole number */
    OPTION_DURATION, /* such as 10us; its number is in nanoseconds */
    OPTION_CHOICE,   /* one of the words in `value`, "a|b|c"; its number counts them from 0 */
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that --help shows them
struct option_spec {
    const char *name; /* without dashes */
    enum option_type type;
    const char *value; /* its name in --help, such as "N"; NULL for a flag */
    const char *help;  /* a phrase; --help wraps it */
    char letter;       /* the short form, or 0 */
};

enum command_traits {
    READS_STORE = 1, /* the first operand is opened, with a warning if the store is partial; -j */
    TAKES_RANGE = 2, /* --thread, --from and --to; with READS_STORE they are resolved too */
    PRINTS_ROWS = 4, /* --json and --csv */
    KEEPS_LOCK = 8,  /* it may read notes with SQL, so none can be added meanwhile */
};

enum { MAX_OPERANDS = 4 };

struct invocation {
    const struct command *command;
    const char *operands[MAX_OPERANDS]; /* NULL for an optional one that is not given */
    struct store *store;
    struct range range;
    struct output *output;
    enum format format;
    vec(struct option_value) options;
};

struct command {
    const char *name;
    const char *operands;    /* "STORE FUNCTION"; an optional one is in brackets */
    const char *summary;     /* for the list of commands */
    const char *description; /* paragraphs, separated by \n; --help wraps them */
    const char *examples;    /* whole command lines, separated by \n */
    unsigned traits;
    const struct option_spec *options; /* ends with {0}; may be NULL */
    /* False is exit status 1, or 2 after fail_usage(). */
    bool (*run)(struct invocation *invocation, struct error *error);
};

bool option_given(const struct invocation *invocation, const char *name);
/* NULL if it is not given. */
const char *option_text(const struct invocation *invocation, const char *name);
uint64_t option_number(const struct invocation *invocation, const char *name, uint64_t otherwise);
/* Ends with NULL; NULL if it is not given. */
const char *const *option_list(const struct invocation *invocation, const char *name);

/* The options of TAKES_RANGE as typed. */
struct range_text option_range(const struct invocation *invocation);

/* output_gaps() for the gaps in `range`. */
bool declare_gaps(struct invocation *invocation, const struct range *range, struct error *error);

#endif
