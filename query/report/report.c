#include "query/report/report.h"

#include "query/analysis/resolution.h"
#include "query/report/parts.h"
#include "query/text.h"

static const char page[] = {
#include "query/report/page/page.html.inc"
};
static const char style[] = {
#include "query/report/page/page.css.inc"
};
static const char common_script[] = {
#include "query/report/page/common.js.inc"
};
static const char summary_script[] = {
#include "query/report/page/summary.js.inc"
};
static const char threads_script[] = {
#include "query/report/page/threads.js.inc"
};
static const char flame_script[] = {
#include "query/report/page/flame.js.inc"
};
static const char functions_script[] = {
#include "query/report/page/functions.js.inc"
};

/* Each is [ID, name, module, whether a command can take the name as shown]. */
static bool write_names(struct report *report, struct error *error)
{
    struct buffer shown = {0};
    const char *module = "";
    json_open(report, "functions", '[');
    map_each (entry, &report->named) {
        const struct function_row *function = entry->value;
        if (!(module = store_module_path(report->store, function->module, error)))
            break;
        shown.count = 0;
        append_exported_name(&shown, function->name);
        json_open(report, NULL, '[');
        json_number(report, NULL, function->id);
        json_text(report, NULL, buffer_string(&shown));
        json_name(report, NULL, path_base(module));
        json_number(report, NULL, strcmp(buffer_string(&shown), function->name) == 0);
        json_close(report, ']');
    }
    json_close(report, ']');
    vec_free(&shown);
    return module;
}

static bool write_data(struct report *report, struct range_text typed, struct error *error)
{
    bool runs = false;
    report->timed = true;
    vec_each (span, report->range) {
        runs |= span->first < span->end;
        report->timed &= span->first == span->end || thread_has_ns(report->store, span->thread);
    }
    report->timed &= runs;
    if (!time_resolution(report->store, &report->resolution, error))
        return false;
    json_open(report, NULL, '{');
    json_text(report, "version", TRACEDB_VERSION);
    json_text(report, "store", path_base(report->store->database.path));
    json_open(report, "range", '{');
    json_text(report, "thread", typed.thread);
    json_text(report, "from", typed.from);
    json_text(report, "to", typed.to);
    json_close(report, '}');
    json_number(report, "timed", report->timed);
    json_number(report, "resolution", report->resolution);
    bool ok = report_summary(report, error) && report_threads(report, error) &&
              report_flame(report, error) && report_functions(report, error) &&
              write_names(report, error);
    json_close(report, '}');
    return ok;
}

/* Appends the page up to the next placeholder, and returns what follows that. */
static const char *append_page(struct buffer *out, const char *rest, const char *placeholder)
{
    const char *at = strstr(rest, placeholder);
    buffer_append(out, rest, (size_t)(at - rest));
    return at + strlen(placeholder);
}

static void write_page(struct buffer *out, const struct buffer *json)
{
    const char *rest = append_page(out, page, "{{style}}");
    append_text(out, style);
    rest = append_page(out, rest, "{{data}}");
    vec_each (byte, json) { /* without a "<", no name can end the script element */
        if (*byte == '<')
            append_text(out, "\\u003c");
        else
            vec_push(out, *byte);
    }
    rest = append_page(out, rest, "{{script}}");
    append_format(out, "%s%s%s%s%s%s", common_script, summary_script, threads_script, flame_script,
                  functions_script, rest);
}

bool report_write(struct store *store, const struct range *range, struct range_text typed,
                  struct sink *sink, struct error *error)
{
    struct report report = {store, .range = range};
    bool ok = write_data(&report, typed, error);
    if (ok)
        write_page(&sink->text, &report.json);
    vec_free(&report.json);
    map_free(&report.named);
    return ok;
}
