#include "query/export/sink.h"
#include "query/report/parts.h"
#include "query/text.h"

static void start_value(struct report *report, const char *key)
{
    if (report->json.count && !strchr("[{", *vec_last(&report->json)))
        vec_push(&report->json, ',');
    if (key) {
        escape_json(&report->json, key);
        vec_push(&report->json, ':');
    }
}

void json_open(struct report *report, const char *key, char bracket)
{
    start_value(report, key);
    vec_push(&report->json, (uint8_t)bracket);
}

void json_close(struct report *report, char bracket)
{
    vec_push(&report->json, (uint8_t)bracket);
}

void json_number(struct report *report, const char *key, uint64_t number)
{
    start_value(report, key);
    if (number == UNKNOWN)
        append_text(&report->json, "null");
    else
        append_decimal(&report->json, number);
}

void json_text(struct report *report, const char *key, const char *text)
{
    start_value(report, key);
    if (text)
        escape_json(&report->json, text);
    else
        append_text(&report->json, "null");
}

void json_name(struct report *report, const char *key, const char *name)
{
    struct buffer text = {0};
    if (name)
        append_exported_name(&text, name);
    json_text(report, key, name ? buffer_string(&text) : NULL);
    vec_free(&text);
}

void json_position(struct report *report, const char *key, const struct thread_row *thread,
                   uint64_t index)
{
    struct buffer text = {0};
    append_exported_name(&text, thread->label);
    vec_push(&text, ':');
    append_decimal(&text, index);
    json_text(report, key, buffer_string(&text));
    vec_free(&text);
}

bool json_function(struct report *report, const char *key, uint32_t function, struct error *error)
{
    const struct function_row *row = store_function(report->store, function, error);
    if (row)
        map_put(&report->named, function, (void *)row);
    json_number(report, key, function);
    return row;
}
