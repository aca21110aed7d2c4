#include "query/engine/lookup.h"
#include "query/engine/text.h"
#include "query/export/sink.h"
#include "query/report/parts.h"

static void start_value(struct report *report, const char *key)
{
    append_json_separator(&report->json);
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
    if (!text) {
        append_text(&report->json, "null");
        return;
    }
    struct buffer quoted = {0};
    escape_json(&quoted, text);
    /* Only "</" and "<!" mean something to an HTML parser in a script element. */
    for (const char *at = buffer_string(&quoted); *at; at++) {
        if (*at == '<' && (at[1] == '/' || at[1] == '!'))
            append_text(&report->json, "\\u003c");
        else
            vec_push(&report->json, (uint8_t)*at);
    }
    vec_free(&quoted);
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
    json_text(report, key, exported_position(&text, thread, index));
    vec_free(&text);
}

bool json_function(struct report *report, const char *key, uint32_t id, struct error *error)
{
    struct function_name function;
    if (!function_name(report->store, id, &function, error))
        return false;
    if (!function.name)
        return store_damaged(report->store, error, "a frame has no function");
    struct buffer shown = {0};
    append_exported_name(&shown, function.name);
    json_open(report, key, '{');
    json_number(report, "id", id);
    json_text(report, "name", buffer_string(&shown));
    json_name(report, "module", path_base(function.module));
    if (strcmp(buffer_string(&shown), function.name) != 0) /* so no command can take it */
        json_number(report, "altered", 1);
    json_close(report, '}');
    vec_free(&shown);
    return true;
}
