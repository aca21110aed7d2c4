#include "query/engine/options.h"

#include <stdio.h>
#include <strings.h>

void options_declare(struct options *options, const struct option_spec *specs)
{
    for (; specs && specs->name; specs++)
        vec_push(&options->values, (struct option_value){.spec = specs});
}

void options_release(struct options *options)
{
    vec_each (option, &options->values) {
        vec_each (text, &option->texts)
            alloc_free(*text);
        vec_free(&option->texts);
    }
    vec_free(&options->values);
}

static bool is_same_name(const char *declared, const char *given)
{
    while (*declared && *declared == (*given == '_' ? '-' : *given))
        declared++, given++;
    return !*declared && !*given;
}

struct option_value *options_find(const struct options *options, const char *name)
{
    vec_each (option, &options->values)
        if (is_same_name(option->spec->name, name))
            return option;
    return NULL;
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

bool is_path(const struct option_spec *spec)
{
    return spec->value && parse_choice("DIR|FILE|STORE|OLD|NEW", spec->value, &(uint64_t){0});
}

/* What the text should have been, or NULL. */
static const char *read_number(struct option_value *option, const char *text)
{
    switch (option->spec->type) {
    case OPTION_FLAG:
        option->number = 1;
        return !*text || parse_choice("0|1|false|true", text, &option->number) ? NULL
                                                                               : "true or false";
    case OPTION_COUNT:
        return parse_count(text, &option->number) ? NULL : "a whole number";
    case OPTION_DURATION:
        return parse_duration(text, &option->number)
                   ? NULL
                   : "a duration such as 500ns, 20us, 1.5ms or 2s";
    case OPTION_CHOICE:
        return parse_choice(option->spec->value, text, &option->number) ? NULL
                                                                        : option->spec->value;
    default:
        return NULL;
    }
}

bool options_set(const struct options *options, struct option_value *option, const char *text,
                 struct error *error)
{
    const struct option_spec *spec = option->spec;
    const char *expected = read_number(option, text);
    if (expected)
        return fail_usage(error, "%s takes %s, not '%s'", options_spell(options, spec->name).text,
                          expected, text);
    if (option->texts.count && spec->type != OPTION_LIST && strcmp(*option->texts.data, text) != 0)
        return fail_usage(error, "%s is given twice", options_spell(options, spec->name).text);
    if (spec->type == OPTION_FLAG && option->number % 2 == 0)
        return true;
    vec_reserve(&option->texts, 2);
    vec_push(&option->texts, text_copy(text));
    option->texts.data[option->texts.count] = NULL;
    return true;
}

bool options_check(const struct options *options, bool needs_optional, struct error *error)
{
    vec_each (option, &options->values)
        if ((needs_optional ? is_operand(option->spec) : option->spec->letter == OPERAND) &&
            !option->texts.count)
            return fail_usage(error, "%s is missing",
                              options->as_flags ? option->spec->value : option->spec->name);
    return true;
}

struct short_text options_spell(const struct options *options, const char *name)
{
    struct short_text spelled;
    snprintf(spelled.text, sizeof spelled.text, "%s%s", options->as_flags ? "--" : "", name);
    for (char *dash = spelled.text; !options->as_flags && (dash = strchr(dash, '-'));)
        *dash = '_';
    return spelled;
}
