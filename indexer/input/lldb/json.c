#include "indexer/input/lldb/json.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static size_t line_at(const char *text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset && text[i]; i++)
        line += text[i] == '\n';
    return line;
}

struct item document_open(struct document *document, const char *text, struct error *error)
{
    struct json_tokener *tokener = json_tokener_new();
    if (!tokener)
        abort();
    size_t length = strlen(text);
    *document =
        (struct document){json_tokener_parse_ex(tokener, text, (int)length + 1), error, false};
    enum json_tokener_error problem = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (problem != json_tokener_success || end < length) {
        error_set(error, ERROR_FAILED, "line %zu: not valid JSON: %s", line_at(text, end),
                  problem ? json_tokener_error_desc(problem) : "more text follows the description");
        document->failed = true;
    }
    return (struct item){.document = document, .value = document->root};
}

void document_close(struct document *document)
{
    json_object_put(document->root);
}

void item_fail(const struct item *item, const char *format, ...)
{
    struct document *document = item->document;
    if (document->failed)
        return;
    char message[sizeof document->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    error_set(document->error, ERROR_FAILED, "%s: %s", *item->path ? item->path : "the top level",
              message);
    document->failed = true;
}

static void fail_expecting(const struct item *item, const char *expected)
{
    if (item->value)
        item_fail(item, "expected %s, found %.60s", expected,
                  json_object_to_json_string_ext(item->value, JSON_C_TO_STRING_NOSLASHESCAPE));
    else
        item_fail(item, "missing; expected %s", expected);
}

static bool has_type(const struct item *item, enum json_type type, const char *expected)
{
    if (!json_object_is_type(item->value, type))
        fail_expecting(item, expected);
    return !item->document->failed;
}

struct item item_member(const struct item *object, const char *key)
{
    struct item member = {.document = object->document};
    snprintf(member.path, sizeof member.path, "%.64s%s%.24s", object->path,
             *object->path ? "." : "", key);
    if (!has_type(object, json_type_object, "an object"))
        return member;
    if (json_object_object_get_ex(object->value, key, &member.value))
        return member;
    struct json_object_iter entry;
    json_object_object_foreachC(object->value, entry)
    {
        if (!strcasecmp(entry.key, key))
            member.value = entry.val;
    }
    return member;
}

size_t item_count(const struct item *array)
{
    return has_type(array, json_type_array, "an array") ? json_object_array_length(array->value)
                                                        : 0;
}

struct item item_element(const struct item *array, size_t index)
{
    struct item element = {array->document, json_object_array_get_idx(array->value, index), ""};
    snprintf(element.path, sizeof element.path, "%.64s[%zu]", array->path, index);
    return element;
}

const char *item_text(const struct item *item)
{
    return has_type(item, json_type_string, "a string") ? json_object_get_string(item->value) : "";
}

static bool read_number(struct json_object *value, uint64_t *number)
{
    if (json_object_is_type(value, json_type_string))
        return parse_number(json_object_get_string(value), number);
    if (json_object_is_type(value, json_type_double)) {
        double real = json_object_get_double(value);
        *number = real >= 0 && real < 0x1p53 ? (uint64_t)real : 0;
        return (double)*number == real;
    }
    *number = json_object_get_uint64(value);
    /* json-c gives the maximum for any larger number. */
    return json_object_is_type(value, json_type_int) && json_object_get_int64(value) >= 0 &&
           *number != UINT64_MAX;
}

uint64_t item_number(const struct item *item, uint64_t limit)
{
    uint64_t number = 0;
    /* jq and JavaScript, among others, write large numbers this way. */
    if (json_object_is_type(item->value, json_type_double) && limit == UINT64_MAX &&
        json_object_get_double(item->value) >= 0x1p53)
        item_fail(item, "a floating-point number this large has lost digits; write it whole, or "
                        "as a string");
    if (!read_number(item->value, &number) || number > limit) {
        char expected[64];
        snprintf(expected, sizeof expected, "a whole number from 0 to %" PRIu64, limit);
        fail_expecting(item, expected);
    }
    return item->document->failed ? 0 : number;
}

uint64_t item_bits(const struct item *item)
{
    int64_t number =
        json_object_is_type(item->value, json_type_int) ? json_object_get_int64(item->value) : 0;
    return number < 0 && number != INT64_MIN ? (uint64_t)number : item_number(item, UINT64_MAX);
}
