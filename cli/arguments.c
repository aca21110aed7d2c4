#include "cli/arguments.h"

#include <assert.h>
#include <getopt.h>

#include "query/engine/text.h"

static const struct option_spec range_options[] = {
    {"thread", OPTION_TEXT, "THREAD", "only this thread: a tid, or a name such as cpu3", 0},
    {"from", OPTION_TEXT, "POSITION", "start here", 0},
    {"to", OPTION_TEXT, "POSITION", "end here, this instruction included", 0},
    {0},
};

static const struct option_spec format_options[] = {
    {"json", OPTION_FLAG, NULL, "print one JSON object a line", 0},
    {"csv", OPTION_FLAG, NULL, "print CSV with a header", 0},
    {0},
};

static const struct option_spec store_options[] = {
    {"jobs", OPTION_COUNT, "N", "use at most N threads (default: one a core)", 'j'},
    {0},
};

static const struct option_spec help_options[] = {
    {"help", OPTION_FLAG, NULL, "show this help", 'h'},
    {0},
};

/* getopt_long() returns these, or an option's letter. */
enum { FOUND_OPERAND = 1, FIRST_LONG_OPTION = 256 };

static void add_options(struct invocation *invocation, const struct option_spec *specs)
{
    for (; specs && specs->name; specs++)
        vec_push(&invocation->options, (struct option_value){.spec = specs});
}

static const struct option_value *find_option(const struct invocation *invocation, const char *name)
{
    vec_each (option, &invocation->options)
        if (strcmp(option->spec->name, name) == 0)
            return option->texts.count ? option : NULL;
    return NULL;
}

bool option_given(const struct invocation *invocation, const char *name)
{
    return find_option(invocation, name);
}

const char *const *option_list(const struct invocation *invocation, const char *name)
{
    const struct option_value *option = find_option(invocation, name);
    return option ? option->texts.data : NULL;
}

const char *option_text(const struct invocation *invocation, const char *name)
{
    const char *const *texts = option_list(invocation, name);
    return texts ? *texts : NULL;
}

uint64_t option_number(const struct invocation *invocation, const char *name, uint64_t otherwise)
{
    const struct option_value *option = find_option(invocation, name);
    return option ? option->number : otherwise;
}

struct range_text option_range(const struct invocation *invocation)
{
    return (struct range_text){option_text(invocation, "thread"), option_text(invocation, "from"),
                               option_text(invocation, "to")};
}

static bool parse_choice(const char *choices, const char *text, uint64_t *number)
{
    for (*number = 0; *choices; ++*number) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(text) && strncasecmp(choices, text, length) == 0)
            return true;
        choices += length + (choices[length] == '|');
    }
    return false;
}

static bool set_option(struct option_value *option, const char *text, struct error *error)
{
    const struct option_spec *spec = option->spec;
    const char *expected = NULL;
    if (spec->type == OPTION_COUNT && !parse_count(text, &option->number))
        expected = "a whole number";
    else if (spec->type == OPTION_DURATION && !parse_duration(text, &option->number))
        expected = "a duration such as 500ns, 20us, 1.5ms or 2s";
    else if (spec->type == OPTION_CHOICE && !parse_choice(spec->value, text, &option->number))
        expected = spec->value;
    if (expected)
        return fail_usage(error, "--%s takes %s, not '%s'", spec->name, expected, text);
    if (option->texts.count && spec->type != OPTION_LIST && strcmp(*option->texts.data, text) != 0)
        return fail_usage(error, "--%s is given twice", spec->name);
    vec_push(&option->texts, text);
    vec_reserve(&option->texts, 1);
    option->texts.data[option->texts.count] = NULL;
    return true;
}

/* The name of operand `number`, and all that follows it; "" past the last. */
static const char *operand_name(const struct command *command, size_t number)
{
    const char *name = command->operands;
    for (; number && *name; number--) {
        name += strcspn(name, " ");
        name += *name == ' ';
    }
    return name;
}

struct parser {
    struct invocation *invocation;
    size_t operands;
    vec(struct option) long_options;
    struct buffer letters;
};

static bool add_operand(struct parser *parser, const char *text, struct error *error)
{
    if (!*operand_name(parser->invocation->command, parser->operands))
        return fail_usage(error, "unexpected argument '%s'", text);
    assert(parser->operands < MAX_OPERANDS);
    parser->invocation->operands[parser->operands++] = text;
    return true;
}

static void declare_options(struct parser *parser)
{
    append_text(&parser->letters, "-:");
    vec_each (option, &parser->invocation->options) {
        const struct option_spec *spec = option->spec;
        bool has_value = spec->type != OPTION_FLAG;
        int code =
            spec->letter ? spec->letter : FIRST_LONG_OPTION + (int)parser->long_options.count;
        vec_push(&parser->long_options, (struct option){spec->name, has_value, NULL, code});
        if (spec->letter)
            append_format(&parser->letters, "%c%s", spec->letter, has_value ? ":" : "");
    }
    vec_push(&parser->long_options, (struct option){0});
}

/* SQL can start with a comment, which is no option: no option's name holds white space. */
static bool is_sql_comment(const char *text)
{
    return strncmp(text, "--", 2) == 0 && strcspn(text, " \t\n") < strcspn(text, "=");
}

static bool read_arguments(struct parser *parser, int count, char **arguments, struct error *error)
{
    while (optind < count) {
        const char *argument = arguments[optind];
        int code = FOUND_OPERAND;
        if (is_sql_comment(argument))
            optind++;
        else
            code = getopt_long(count, arguments, buffer_string(&parser->letters),
                               parser->long_options.data, NULL);
        if (code == -1)
            break;
        if (code == '?')
            return fail_usage(error, "unknown option '%s'", argument);
        if (code == ':')
            return fail_usage(error, "%s needs a value", argument);
        if (code == FOUND_OPERAND && !add_operand(parser, argument, error))
            return false;
        for (size_t i = 0; i < parser->invocation->options.count; i++)
            if (parser->long_options.data[i].val == code &&
                !set_option(&parser->invocation->options.data[i], optarg ? optarg : "", error))
                return false;
    }
    for (; optind < count; optind++)
        if (!add_operand(parser, arguments[optind], error))
            return false;
    return true;
}

bool arguments_parse(struct invocation *invocation, int count, char **arguments,
                     struct error *error)
{
    const struct command *command = invocation->command;
    add_options(invocation, command->options);
    add_options(invocation, command->traits & TAKES_RANGE ? range_options : NULL);
    add_options(invocation, command->traits & PRINTS_ROWS ? format_options : NULL);
    add_options(invocation, command->traits & READS_STORE ? store_options : NULL);
    add_options(invocation, help_options);

    struct parser parser = {.invocation = invocation};
    declare_options(&parser);
    bool ok = read_arguments(&parser, count, arguments, error);
    vec_free(&parser.long_options);
    vec_free(&parser.letters);
    if (!ok || option_given(invocation, "help"))
        return ok;

    const char *missing = operand_name(command, parser.operands);
    if (*missing && *missing != '[')
        return fail_usage(error, "%.*s is missing", (int)strcspn(missing, " "), missing);
    bool json = option_given(invocation, "json"), csv = option_given(invocation, "csv");
    invocation->format = json ? FORMAT_JSON : csv ? FORMAT_CSV : FORMAT_TABLE;
    return !(json && csv) || fail_usage(error, "give --json or --csv, not both");
}

void arguments_release(struct invocation *invocation)
{
    vec_each (option, &invocation->options)
        vec_free(&option->texts);
    vec_free(&invocation->options);
}
