#include "query/report/report.h"

#include "query/analysis/resolution.h"
#include "query/engine/text.h"
#include "query/report/parts.h"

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

struct parts {
    const struct span *span;
    struct part_observer tree;
    struct lanes *lanes;
    struct top *top;
};

static void see_open(void *context, const struct call_part *part)
{
    struct parts *parts = context;
    if (part->index == parts->span->first)
        lanes_see_time(parts->lanes, part->index, part->ns);
    parts->tree.open(parts->tree.context, part);
}

static void see_close(void *context, const struct call_part *part)
{
    struct parts *parts = context;
    parts->tree.close(parts->tree.context, part);
}

static void see_time(void *context, uint64_t index, uint64_t ns)
{
    lanes_see_time(((struct parts *)context)->lanes, index, ns);
}

static void see_call(void *context, const struct call *call)
{
    struct parts *parts = context;
    if (span_has(parts->span, call->index))
        top_add_call(parts->top, call);
}

static bool write_replayed_parts(struct report *report, struct error *error)
{
    struct merged_tree tree = {.max_depth = MAX_FLAME_DEPTH};
    struct parts parts = {.tree = merged_begin(&tree)};
    struct part_observer observer = {&parts, see_open, see_close, .time = see_time,
                                     .call = see_call};
    struct scan scan = {.store = report->store};
    bool ok =
        (parts.top = top_create(report, error)) && (parts.lanes = lanes_create(report, error));
    while (ok && (parts.span = lanes_next(parts.lanes)))
        ok = parts_of_span(&scan, parts.span, &observer, error) &&
             lanes_end_span(parts.lanes, error);
    merged_finish(&tree);
    ok = ok && top_write(parts.top, error) && flame_write(report, &tree, error);
    scan_release(&scan);
    lanes_destroy(parts.lanes);
    top_destroy(parts.top);
    merged_release(&tree);
    return ok;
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
    bool ok = report_summary(report, error) && write_replayed_parts(report, error);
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
    buffer_append(out, json->data, json->count);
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
    return ok;
}
