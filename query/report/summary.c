/* Where the trace came from, how complete it is, and its notes. */
#include "query/engine/gaps.h"
#include "query/report/parts.h"
#include "store/notes.h"

enum {
    MAX_GAPS_OF_A_KIND = 5,
    MAX_NOTES = 100,
    MAX_NOTE_BYTES = 2000,
    MAX_MISSING_MODULES = 50,
    MAX_WARNINGS = 50
};

static void write_origin(struct report *report)
{
    static const char *const texts[] = {"input_name", "protocol", "host",
                                        "cpu",        "kernel",   "command"};
    struct store *store = report->store;
    json_open(report, "origin", '{');
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_name(report, texts[i], store_meta_text(store, texts[i]));
    json_number(report, "trace_bytes", store_meta_number(store, "trace_bytes"));
    json_number(report, "unmatched_returns", store_meta_number(store, "unmatched_returns"));
    json_number(report, "finished", store->finished);
    json_close(report, '}');

    const char *warnings = store_meta_text(store, "warnings");
    char *copy = text_copy(warnings ? warnings : ""), *rest = copy;
    uint64_t count = 0;
    json_open(report, "warnings", '[');
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (*line && count++ < MAX_WARNINGS)
            json_name(report, NULL, line);
    json_close(report, ']');
    json_number(report, "warning_count", count);
    alloc_free(copy);
}

struct module_writer {
    struct report *report;
    uint64_t count;
};

static void write_module_path(void *context, const char *path)
{
    struct module_writer *writer = context;
    if (writer->count++ < MAX_MISSING_MODULES)
        json_name(writer->report, NULL, path);
}

static bool write_missing_modules(struct report *report, struct error *error)
{
    struct module_writer writer = {.report = report};
    json_open(report, "missing", '[');
    bool ok = store_each_missing_module(report->store, write_module_path, &writer, error);
    json_close(report, ']');
    json_number(report, "missing_count", writer.count);
    return ok;
}

struct gap_writer {
    struct report *report;
    struct gap_summary seen;
};

/* Each kind gets its share of the list, so that a frequent one cannot hide a rare one. */
static bool write_gap(void *context, const struct error_row *gap)
{
    struct gap_writer *writer = context;
    struct report *report = writer->report;
    writer->seen.count++;
    if (writer->seen.by_kind[gap->event.kind - EVENT_FIRST_GAP]++ >= MAX_GAPS_OF_A_KIND)
        return true;
    json_open(report, NULL, '{');
    json_position(report, "position", store_thread(report->store, gap->thread), gap->event.index);
    json_text(report, "kind", event_name(gap->event.kind));
    json_name(report, "message", gap->message);
    json_close(report, '}');
    return true;
}

static bool write_gaps(struct report *report, struct error *error)
{
    struct gap_writer writer = {.report = report};
    json_open(report, "gaps", '[');
    vec_each (span, report->range)
        if (!span_each_gap(report->store, span, write_gap, &writer, error))
            return false;
    json_close(report, ']');
    json_number(report, "gap_count", writer.seen.count);
    json_open(report, "gap_kinds", '{');
    for (unsigned i = 0; i < COUNT_OF(writer.seen.by_kind); i++)
        if (writer.seen.by_kind[i])
            json_number(report, event_name(EVENT_FIRST_GAP + i), writer.seen.by_kind[i]);
    json_close(report, '}');
    return true;
}

static void write_note(struct report *report, const struct span *span, const struct note *note)
{
    json_open(report, NULL, '{');
    json_position(report, "position", span->thread, note->index);
    char *text = text_format("%.*s", MAX_NOTE_BYTES, note->text);
    json_text(report, "text", text);
    json_number(report, "cut", strcmp(text, note->text) != 0);
    alloc_free(text);
    json_close(report, '}');
}

static bool write_notes(struct report *report, struct error *error)
{
    uint64_t count = 0;
    json_open(report, "notes", '[');
    vec_each (span, report->range) {
        struct notes notes;
        if (!store_notes(report->store, span, &notes, error))
            return false;
        for (size_t i = 0; i < notes.count; i++)
            if (count++ < MAX_NOTES)
                write_note(report, span, &notes.data[i]);
    }
    json_close(report, ']');
    json_number(report, "note_count", count);
    return true;
}

bool report_summary(struct report *report, struct error *error)
{
    write_origin(report);
    return write_missing_modules(report, error) && write_gaps(report, error) &&
           write_notes(report, error);
}
