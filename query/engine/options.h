/* The typed parameters of a question, and the values that it is given for them. */
#ifndef QUERY_ENGINE_OPTIONS_H
#define QUERY_ENGINE_OPTIONS_H

#include "query/engine/text.h"
#include "store/base/error.h"

enum option_type {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_SCRIPT,   /* text that can be long: the command line reads - from standard input */
    OPTION_LIST,     /* text, and may be repeated */
    OPTION_COUNT,    /* a whole number */
    OPTION_DURATION, /* such as 10us; its number is in nanoseconds */
    OPTION_CHOICE,   /* one of the words in `value`, "a|b|c"; its number counts them from 0 */
};

/* In place of a letter: the option is given by its place, not by its name. */
enum { OPERAND = 1, OPTIONAL_OPERAND };

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that help shows them
struct option_spec {
    const char *name; /* such as "min-duration" */
    enum option_type type;
    const char *value; /* its name in help, such as "N"; NULL for a flag */
    const char *help;  /* a phrase */
    char letter;       /* the short form, or 0 */
};

struct option_value {
    const struct option_spec *spec;
    vec(char *) texts; /* with a NULL after them; none if it is not given */
    uint64_t number;
};

/* One value for each option that there is. Start with it zeroed. */
struct options {
    vec(struct option_value) values;
    bool as_flags; /* how the user spells them */
};

/* `specs` ends with {0}, and may be NULL. */
void options_declare(struct options *options, const struct option_spec *specs);
void options_release(struct options *options);

/* Underscores count as dashes. NULL if there is no such option. */
struct option_value *options_find(const struct options *options, const char *name);

/* Checks and copies the text. A flag takes "", 1 and true, or 0 and false. */
bool options_set(const struct options *options, struct option_value *option, const char *text,
                 struct error *error);

/* Fails if an operand is missing. */
bool options_check(const struct options *options, bool needs_optional, struct error *error);

/* The name as the user would write it, for messages. */
struct short_text options_spell(const struct options *options, const char *name);

/* Whether it names a file or a folder. Help calls those DIR, FILE, STORE, OLD or NEW. */
bool is_path(const struct option_spec *spec);

static inline bool is_operand(const struct option_spec *spec)
{
    return spec->letter == OPERAND || spec->letter == OPTIONAL_OPERAND;
}

#endif
