#include "query/report/report.h"

#include "query/analysis/resolution.h"
#include "query/engine/parallel_scan.h"
#include "query/engine/text.h"
#include "query/report/parts.h"

static const char page[] = {
#include "query/report/page/page.html.inc"
};
static const char style[] = {
#include "query/report/page/style.inc"
};
static const char script[] = {
#include "query/report/page/script.inc"
};

struct parts {
    const struct range *range;
    struct merged_tree tree;
    struct lanes *lanes;
    struct top *top;
};

struct piece {
    struct merged_tree tree;
    struct lanes_piece lanes;
    struct top_calls *calls;
};

struct piece_builder {
    const struct lanes *lanes;
    const struct span *span, *whole_span;
    struct piece *piece;
    struct part_observer tree;
};

static void see_time(void *context, uint64_t index, uint64_t ns)
{
    struct piece_builder *builder = context;
    lanes_see_time(builder->lanes, &builder->piece->lanes, index, ns);
}

static void see_open(void *context, const struct call_part *part)
{
    struct piece_builder *builder = context;
    if (part->index == builder->span->first)
        see_time(builder, part->index, part->ns);
    builder->tree.open(builder->tree.context, part);
}

static void see_close(void *context, const struct call_part *part)
{
    struct piece_builder *builder = context;
    builder->tree.close(builder->tree.context, part);
}

static void see_call(void *context, const struct call *call)
{
    struct piece_builder *builder = context;
    if (span_has(builder->whole_span, call->index))
        top_calls_add(builder->piece->calls, call);
}

static void see_batch(void *context, const struct replay_batch *batch)
{
    struct piece_builder *builder = context;
    builder->tree.batch(builder->tree.context, batch);
    top_calls_add_batch(builder->piece->calls, builder->span->thread->id, batch);
    if (!batch->count)
        return;
    const struct replay_step *last = &batch->steps[batch->count - 1];
    if (lanes_stay_in_bin(builder->lanes, &builder->piece->lanes, last->ns))
        return;
    for (const struct replay_step *step = batch->steps; step <= last; step++)
        if (step->kind == BATCH_TIME)
            see_time(builder, step->index, step->ns);
}

static bool scan_piece(const void *context, void *result, struct scan *scan,
                       const struct span *span, struct error *error)
{
    const struct parts *parts = context;
    struct piece *piece = result;
    if (!piece->calls)
        piece->calls = top_calls_create(parts->top);
    struct piece_builder builder = {parts->lanes, span, span_before_cutting(parts->range, span),
                                    piece, merged_piece_observer(&parts->tree, &piece->tree)};
    struct part_observer observer = {&builder,          see_open,         see_close,
                                     .time = see_time,  .call = see_call, .batch = see_batch,
                                     .with_stubs = true};
    lanes_start_span(parts->lanes, &piece->lanes, span);
    if (!parts_of_span(scan, span, &observer, error))
        return false;
    see_time(&builder, span->end, 0);
    return true;
}

static void merge_piece(void *context, void *result)
{
    struct parts *parts = context;
    struct piece *piece = result;
    merged_add_piece(&parts->tree, &piece->tree);
    lanes_add_piece(parts->lanes, &piece->lanes);
    top_add_piece(parts->top, piece->calls);
}

static bool write_replayed_parts(struct report *report, struct error *error)
{
    struct parts parts = {report->range, .tree = {MAX_FLAME_DEPTH, .with_stubs = true}};
    struct parallel_scan question = {&parts, sizeof(struct piece), scan_piece, merge_piece};
    merged_begin(&parts.tree);
    bool ok = (parts.top = top_create(report, error)) &&
              (parts.lanes = lanes_create(report, error)) &&
              parallel_scan_run(report->store, lanes_spans(parts.lanes), &question, error) &&
              merged_add_waits(&parts.tree, report->store, report->range, error);
    merged_finish(&parts.tree);
    ok = ok && lanes_write(parts.lanes, error) && top_write(parts.top, error) &&
         flame_write(report, &parts.tree, error);
    lanes_destroy(parts.lanes);
    top_destroy(parts.top);
    merged_release(&parts.tree);
    return ok;
}

static bool write_data(struct report *report, struct range_text typed, struct error *error)
{
    bool runs = false;
    report->timed = true;
    vec_each (span, report->range) {
        runs |= span_takes_time(span);
        report->timed &= !span_takes_time(span) || thread_has_ns(report->store, span->thread);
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
    append_text(out, script);
    append_text(out, rest);
}

bool report_write(struct store *store, const struct range *range, struct range_text typed,
                  struct sink *sink, struct error *error)
{
    struct report report = {store, .range = range};
    bool ok = write_data(&report, typed, error);
    if (ok)
        write_page(&sink->text, &report.json);
    vec_free(&report.json);
    map_free(&report.listed);
    return ok;
}
