#include "cli/arguments.h"

#include <getopt.h>
#include <stdio.h>

#include "query/engine/text.h"

static const struct option_spec store_operand = {"store", OPTION_TEXT, "STORE", "", OPERAND};

static const struct option_spec stores_operand = {"store", OPTION_LIST, "STORE...", "", OPERAND};

static const struct option_spec merge_options[] = {
    {"merge", OPTION_FLAG, NULL, "add up the answers of the stores, or of a folder of them", 0},
    {0},
};

static const struct option_spec format_options[] = {
    {"json", OPTION_FLAG, NULL, "print one JSON object a line", 0},
    {"csv", OPTION_FLAG, NULL, "print CSV with a header", 0},
    {"wide", OPTION_FLAG, NULL, "do not shorten long names in a table", 0},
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

struct parser {
    struct options *options;
    vec(struct option) long_options;
    struct buffer letters;
    vec(const char *) operands;
};

static bool set_option(struct parser *parser, struct option_value *option, const char *text,
                       struct error *error)
{
    char *input = NULL;
    size_t capacity = 0;
    if (option->spec->type == OPTION_SCRIPT && strcmp(text, "-") == 0)
        text = getdelim(&input, &capacity, 0, stdin) < 0 ? "" : input;
    bool ok = options_set(parser->options, option, text, error);
    free(input);
    return ok;
}

/* A list takes as many as the operands after it leave. */
static bool assign_operands(struct parser *parser, const struct inquiry *inquiry,
                            struct error *error)
{
    const char *instead = inquiry->question->instead_of_operand;
    size_t taken = 0, needed = 0, count = parser->operands.count;
    vec_each (option, &parser->options->values)
        needed += option->spec->letter == OPERAND ||
                  (is_operand(option->spec) && instead && !option_given(inquiry, instead));
    vec_each (option, &parser->options->values) {
        size_t own = !is_operand(option->spec)                             ? 0
                     : option->spec->type == OPTION_LIST && count > needed ? 1 + count - needed
                                                                           : 1;
        for (; own && taken < count; own--)
            if (!set_option(parser, option, parser->operands.data[taken++], error))
                return false;
    }
    return taken == count ||
           fail_usage(error, "unexpected argument '%s'", parser->operands.data[taken]);
}

static int code_of(const struct parser *parser, const struct option_value *option)
{
    return option->spec->letter > OPTIONAL_OPERAND
               ? option->spec->letter
               : FIRST_LONG_OPTION + (int)(option - parser->options->values.data);
}

static void declare_options(struct parser *parser)
{
    append_text(&parser->letters, "-:");
    vec_each (option, &parser->options->values) {
        const struct option_spec *spec = option->spec;
        bool has_value = spec->type != OPTION_FLAG;
        if (is_operand(spec))
            continue;
        vec_push(&parser->long_options,
                 (struct option){spec->name, has_value, NULL, code_of(parser, option)});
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
        if (code == FOUND_OPERAND)
            vec_push(&parser->operands, argument);
        vec_each (option, &parser->options->values)
            if (code_of(parser, option) == code &&
                !set_option(parser, option, optarg ? optarg : "", error))
                return false;
    }
    for (; optind < count; optind++)
        vec_push(&parser->operands, arguments[optind]);
    return true;
}

bool arguments_parse(struct command command, int count, char **arguments, struct inquiry *inquiry,
                     struct error *error)
{
    struct options *options = &inquiry->options;
    inquiry_start(inquiry, command.question);
    options->as_flags = true;
    if (command.traits & READS_STORE) {
        vec_reserve(&options->values, 1);
        memmove(options->values.data + 1, options->values.data,
                options->values.count++ * sizeof *options->values.data);
        options->values.data[0] = (struct option_value){
            .spec = command.question->merging ? &stores_operand : &store_operand};
    }
    options_declare(
        options, command.traits & PRINTS_ROWS && command.question->merging ? merge_options : NULL);
    options_declare(options, command.traits & PRINTS_ROWS ? format_options : NULL);
    options_declare(options, command.traits & READS_STORE ? store_options : NULL);
    options_declare(options, help_options);

    struct parser parser = {.options = options};
    declare_options(&parser);
    bool ok = read_arguments(&parser, count, arguments, error) &&
              assign_operands(&parser, inquiry, error);
    vec_free(&parser.operands);
    vec_free(&parser.long_options);
    vec_free(&parser.letters);
    if (!ok || option_given(inquiry, "help"))
        return ok;
    return inquiry_check(inquiry, error) &&
           (!(option_given(inquiry, "json") && option_given(inquiry, "csv")) ||
            fail_usage(error, "give --json or --csv, not both"));
}
