/* The Trace Event Format: JSON with a complete ("X") event for each mark. */
#include <inttypes.h>

#include "query/engine/text.h"
#include "query/export/labels.h"
#include "query/export/timeline.h"

struct chrome {
    struct sink *sink;
    struct labels labels;
    uint32_t thread;
    struct track track;
};

static void append_microseconds(struct buffer *out, const char *key, uint64_t ns)
{
    append_text(out, key);
    append_decimal(out, ns / 1000);
    if (ns % 1000) {
        vec_push(out, '.');
        for (uint64_t place = 100; place; place /= 10)
            vec_push(out, (uint8_t)('0' + ns / place % 10));
    }
}

static void start_event(struct chrome *chrome, const char *name)
{
    struct buffer *out = &chrome->sink->text;
    append_text(out, "\n{\"name\":");
    escape_json(out, name);
    append_text(out, ",\"pid\":");
    append_decimal(out, chrome->track.pid);
    append_text(out, ",\"tid\":");
    append_decimal(out, chrome->track.tid);
}

static void start_track(struct chrome *chrome, uint32_t thread)
{
    struct buffer *out = &chrome->sink->text;
    if (chrome->thread)
        vec_push(out, ',');
    chrome->thread = thread;
    chrome->track = label_track(&chrome->labels, store_thread(chrome->labels.names.store, thread));
    start_event(chrome, "thread_name");
    append_text(out, ",\"ph\":\"M\",\"args\":{\"name\":");
    escape_json(out, chrome->track.name);
    append_text(out, "}}");
}

static bool write_mark(struct chrome *chrome, const struct timeline_mark *mark, struct error *error)
{
    struct buffer *out = &chrome->sink->text;
    if (mark->thread != chrome->thread)
        start_track(chrome, mark->thread);
    if (!label_mark(&chrome->labels, mark, error))
        return false;
    vec_push(out, ',');
    start_event(chrome, chrome->labels.name);
    append_text(out, ",\"cat\":");
    escape_json(out, chrome->labels.category);
    append_microseconds(out, ",\"ts\":", mark->begin);
    if (mark->kind == MARK_OF_CALL || mark->end > mark->begin)
        append_microseconds(out, ",\"ph\":\"X\",\"dur\":", mark->end - mark->begin);
    else
        append_text(out, ",\"ph\":\"i\",\"s\":\"t\"");
    vec_each (argument, &chrome->labels.arguments) {
        append_text(out, argument == chrome->labels.arguments.data ? ",\"args\":{\"" : ",\"");
        append_text(out, argument_names[argument->key]);
        append_text(out, "\":");
        if (argument->type == VALUE_TEXT)
            escape_json(out, argument->text);
        else if (argument->type == VALUE_NUMBER)
            append_decimal(out, argument->number);
        else
            append_text(out, argument->number ? "true" : "false");
    }
    append_text(out, "}}");
    return sink_drain(chrome->sink, error);
}

bool export_chrome(const struct timeline *timeline, struct sink *sink, struct error *error)
{
    struct chrome chrome = {sink, .labels.names.store = timeline->store};
    append_format(&sink->text,
                  "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"axis\":\"%s\",\"note\":\"%s\","
                  "\"calls_left_out\":%" PRIu64 "},\"traceEvents\":[",
                  timeline->axis == AXIS_TIME ? "time" : "instructions", axis_note(timeline->axis),
                  timeline->too_deep + timeline->too_short + timeline->calls_over_budget);
    bool ok = true;
    vec_each (mark, &timeline->marks)
        ok = ok && write_mark(&chrome, mark, error);
    append_text(&sink->text, "\n]}\n");
    labels_release(&chrome.labels);
    return ok;
}
