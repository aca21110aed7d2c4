#include <inttypes.h>

#include "cli/commands/export.h"
#include "cli/terminal/output.h"
#include "query/engine/text.h"
#include "query/export/timeline.h"

enum { DEFAULT_MAX_EVENTS = 1000000, CHROME_EVENT_BYTES = 160, PERFETTO_EVENT_BYTES = 80 };

static void report_budget(const struct timeline *timeline)
{
    uint64_t calls = timeline->calls_over_budget, switches = timeline->switches_over_budget;
    struct buffer what = {0};
    append_format(&what, "%s call%s", count_text(calls).text, plural(calls));
    if (switches)
        append_format(&what, " and %s switched-out period%s", count_text(switches).text,
                      plural(switches));
    if (timeline->axis == AXIS_TIME)
        append_format(&what, " shorter than %s", duration_text(timeline->threshold).text);
    else
        append_format(&what, " of fewer than %s instructions",
                      count_text((timeline->threshold - 1) / NS_PER_INSTRUCTION + 1).text);
    output_notice(NULL,
                  "left out %s, to stay within %s events; narrow the range with --from and --to, "
                  "or get them all with --max-events %" PRIu64,
                  buffer_string(&what), count_text(timeline->max_events).text,
                  timeline->events + calls + switches);
    vec_free(&what);
}

static void report_plan(const struct timeline *timeline, enum export_format format)
{
    uint64_t each = format == EXPORT_CHROME ? CHROME_EVENT_BYTES : PERFETTO_EVENT_BYTES;
    output_notice(NULL, "writing %s event%s, roughly %s; %s", count_text(timeline->events).text,
                  plural(timeline->events), size_text(timeline->events * each).text,
                  axis_note(timeline->axis));
    if (timeline->too_deep)
        output_notice(
            NULL, "left out %s call%s deeper than %" PRIu64 "; --depth N raises the limit",
            count_text(timeline->too_deep).text, plural(timeline->too_deep), timeline->max_depth);
    if (timeline->too_short)
        output_notice(NULL, "left out %s call%s below --min-duration or --min-instructions",
                      count_text(timeline->too_short).text, plural(timeline->too_short));
    if (timeline->threshold)
        report_budget(timeline);
    if (timeline->gaps_in_a_mark > 1)
        output_notice(NULL,
                      "each gap mark stands for up to %s gaps, from its place to the next mark",
                      count_text(timeline->gaps_in_a_mark).text);
}

bool write_timeline(struct inquiry *inquiry, struct sink *sink, struct error *error)
{
    enum export_format format = export_format(inquiry);
    enum axis usual = untimed_thread(inquiry) ? AXIS_INSTRUCTIONS : AXIS_TIME;
    struct timeline timeline = {
        inquiry->store,
        &inquiry->range,
        (enum axis)option_number(inquiry, "axis", usual),
        .max_events = option_number(inquiry, "max-events", DEFAULT_MAX_EVENTS),
        .max_depth = option_number(inquiry, "depth", DEFAULT_DEPTH),
        .min_duration = option_number(inquiry, "min-duration", 0),
        .min_instructions = option_number(inquiry, "min-instructions", 0),
        .whole_calls = option_given(inquiry, "whole-calls"),
    };
    if (timeline.axis == AXIS_TIME && !check_timed(inquiry, "--axis instructions", error))
        return false;
    if (timeline.axis == AXIS_INSTRUCTIONS && timeline.min_duration)
        return fail_usage(error, "the axis is in instructions, so use --min-instructions");
    bool ok = timeline_plan(&timeline, error);
    if (ok)
        report_plan(&timeline, format);
    ok = ok && (format == EXPORT_CHROME ? export_chrome : export_perfetto)(&timeline, sink, error);
    timeline_release(&timeline);
    return ok;
}
