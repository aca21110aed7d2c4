#include <inttypes.h>
#include <unistd.h>

#include "cli/binary_option.h"
#include "cli/destination.h"
#include "query/engine/inlining.h"
#include "query/engine/text.h"
#include "query/export/branch_profile.h"
#include "query/export/callgrind.h"
#include "query/export/folded.h"
#include "query/export/lcov.h"
#include "query/export/pprof.h"
#include "query/export/timeline.h"

enum export_format {
    EXPORT_CHROME,
    EXPORT_PERFETTO,
    EXPORT_FOLDED,
    EXPORT_LCOV,
    EXPORT_PPROF,
    EXPORT_CALLGRIND,
    EXPORT_AUTOFDO,
    EXPORT_PROFGEN,
    EXPORT_BOLT
};

enum {
    DEFAULT_MAX_EVENTS = 1000000,
    DEFAULT_DEPTH = 250, /* some viewers keep a slice's depth in a byte */
    CHROME_EVENT_BYTES = 160,
    PERFETTO_EVENT_BYTES = 80,
};

static bool check_options(const struct inquiry *inquiry, enum export_format format,
                          struct error *error)
{
    enum { TIMELINES = 1 << EXPORT_CHROME | 1 << EXPORT_PERFETTO };
    static const struct {
        const char *name;
        int formats;
    } uses[] = {
        {"axis", TIMELINES},
        {"max-events", TIMELINES},
        {"min-duration", TIMELINES},
        {"min-instructions", TIMELINES},
        {"whole-calls", TIMELINES},
        {"inline", TIMELINES | 1 << EXPORT_FOLDED},
        {"depth", TIMELINES | 1 << EXPORT_FOLDED | 1 << EXPORT_PPROF},
        {"binary", 1 << EXPORT_LCOV | 1 << EXPORT_AUTOFDO | 1 << EXPORT_PROFGEN | 1 << EXPORT_BOLT},
        {"weight", 1 << EXPORT_FOLDED},
        {"source", 1 << EXPORT_LCOV}};
    if (!option_given(inquiry, "format"))
        return fail_usage(error, "--format is missing: give chrome, perfetto, folded, lcov, pprof, "
                                 "callgrind, autofdo, profgen or bolt");
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        if (option_given(inquiry, uses[i].name) && !(uses[i].formats >> format & 1))
            return fail_usage(error, "--%s does not apply to --format %s", uses[i].name,
                              option_text(inquiry, "format"));
    return (option_number(inquiry, "depth", 1) && option_number(inquiry, "max-events", 1)) ||
           fail_usage(error, "--depth and --max-events must be at least 1");
}

/* A thread that runs in the range without a time, or NULL. */
static const struct thread_row *untimed_thread(const struct inquiry *inquiry)
{
    vec_each (span, &inquiry->range)
        if (span->first < span->end && !thread_has_ns(inquiry->store, span->thread))
            return span->thread;
    return NULL;
}

static bool check_timed(const struct inquiry *inquiry, const char *instead, struct error *error)
{
    const struct thread_row *thread = untimed_thread(inquiry);
    return !thread ||
           fail(error, "thread %s has no times in seconds; use %s", thread->label, instead);
}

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

static bool write_timeline(struct inquiry *inquiry, enum export_format format, struct sink *sink,
                           struct error *error)
{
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

static bool write_folded(struct inquiry *inquiry, struct sink *sink, struct error *error)
{
    struct folded folded = {option_number(inquiry, "weight", AXIS_INSTRUCTIONS) == AXIS_TIME,
                            .max_depth = option_number(inquiry, "depth", DEFAULT_DEPTH)};
    if ((folded.by_time && !check_timed(inquiry, "--weight instructions", error)) ||
        !export_folded(inquiry->store, &inquiry->range, &folded, sink, error))
        return false;
    if (folded.cut_by_depth)
        output_notice(NULL,
                      "calls deeper than %" PRIu64
                      " count as their callers; --depth N raises the limit",
                      folded.max_depth);
    if (folded.dropped_stacks)
        output_notice(NULL,
                      "there are too many distinct stacks, so %s light ones count as their "
                      "callers; narrow the range with --from and --to to get them",
                      count_text(folded.dropped_stacks).text);
    return true;
}

static bool write_lcov(struct inquiry *inquiry, struct sink *sink, struct error *error)
{
    /* The store's paths are whole, and "--source ." should find them. */
    const char *source = option_text(inquiry, "source");
    char *whole = source && *source != '/' ? realpath(source, NULL) : NULL;
    struct lcov lcov = {.folder = whole ? whole : source};
    struct binary_option binary = {0};
    struct coverage coverage = {0};
    bool ok =
        (!option_given(inquiry, "binary") || (binary_option_open(&binary, inquiry, error) &&
                                              binary_option_list(&binary, &coverage, error))) &&
        range_coverage(inquiry->store, &inquiry->range, &binary.file.modules, &coverage, error) &&
        export_lcov(&coverage, &lcov, sink, error);
    vec_free(&coverage);
    binary_option_close(&binary);
    free(whole);
    if (ok && lcov.absent_files)
        output_notice(NULL,
                      "%s of the %s source files are not on this machine: give genhtml "
                      "--ignore-errors source, or export one folder with --source",
                      count_text(lcov.absent_files).text, count_text(lcov.files).text);
    return ok;
}

static bool write_pprof(struct inquiry *inquiry, struct sink *sink, struct error *error)
{
    struct line_stacks stacks = {.max_depth = option_number(inquiry, "depth", DEFAULT_DEPTH)};
    const struct thread_row *untimed = untimed_thread(inquiry);
    bool ok = range_line_stacks(inquiry->store, &inquiry->range, &stacks, error) &&
              export_pprof(inquiry->store, &stacks, !untimed, sink, error);
    if (ok && untimed)
        output_notice(NULL,
                      "thread %s has no times in seconds, so the profile has only instructions",
                      untimed->label);
    if (ok && stacks.cut_by_depth)
        output_notice(NULL,
                      "callers deeper than %" PRIu64
                      " are shown as [calls left out]; --depth N raises the limit",
                      stacks.max_depth);
    if (ok && stacks.light_parts)
        output_notice(
            NULL,
            "there are too many distinct stacks, so those below 1 in %s have [calls left out] "
            "for their inner callers, and cumulative costs are lower bounds; narrow the range with "
            "--from and --to",
            count_text(stacks.light_parts).text);
    line_stacks_release(&stacks);
    return ok;
}

static bool write_branch_profile(struct inquiry *inquiry, enum export_format format,
                                 struct sink *sink, struct error *error)
{
    struct binary_option binary = {0};
    struct branch_profile profile = {0};
    bool ok =
        binary_option_open(&binary, inquiry, error) &&
        range_branch_profile(inquiry->store, &inquiry->range, &binary.file, &profile, error) &&
        (format == EXPORT_BOLT ? export_bolt(&profile, sink, error)
                               : (format == EXPORT_AUTOFDO ? export_autofdo : export_profgen)(
                                     &profile, &binary.file, sink, error));
    branch_profile_release(&profile);
    binary_option_close(&binary);
    return ok;
}

static bool write_format(struct inquiry *inquiry, enum export_format format, struct sink *sink,
                         struct error *error)
{
    if ((format == EXPORT_PERFETTO || format == EXPORT_PPROF) && isatty(fileno(sink->file)))
        return fail_usage(error, "the %s format is binary; write it to a file",
                          option_text(inquiry, "format"));
    switch (format) {
    case EXPORT_FOLDED:
        return write_folded(inquiry, sink, error);
    case EXPORT_LCOV:
        return write_lcov(inquiry, sink, error);
    case EXPORT_PPROF:
        return write_pprof(inquiry, sink, error);
    case EXPORT_CALLGRIND:
        return export_callgrind(inquiry->store, &inquiry->range, sink, error);
    case EXPORT_AUTOFDO:
    case EXPORT_PROFGEN:
    case EXPORT_BOLT:
        return write_branch_profile(inquiry, format, sink, error);
    default:
        return write_timeline(inquiry, format, sink, error);
    }
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    enum export_format format = (enum export_format)option_number(inquiry, "format", EXPORT_CHROME);
    if (!check_options(inquiry, format, error) || !answer_gaps(inquiry, &inquiry->range, error) ||
        !inquiry_show_inlined(
            inquiry, format == EXPORT_FOLDED ? INLINE_BY_INSTRUCTION : INLINE_WHOLE_CALLS, error))
        return false;
    struct destination destination;
    bool ok = destination_open(&destination, inquiry, error) &&
              write_format(inquiry, format, &destination.sink, error);
    return destination_close(&destination, ok, error);
}

const struct question export_command = {
    .name = "export",
    .summary = "write a timeline, a profile or coverage for another tool",
    .description =
        "`chrome` (trace-event JSON) and `perfetto` (protobuf, smaller) hold the call stack over "
        "time, with a track for each thread; gaps and switched-out time are marked, and split the "
        "calls. Past --max-events, the shortest calls are left out.\n"
        "`folded` is for flame-graph tools. `pprof` holds stacks with their lines and inlined "
        "functions, and `callgrind` lines and calls.\n"
        "`lcov` holds line, function and branch counts for genhtml: of the code that ran, and with "
        "--binary of all that file's code.\n"
        "`autofdo` (for create_llvm_prof and create_gcov), `profgen` (for llvm-profgen) and `bolt` "
        "(pre-aggregated) hold the ranges and branches of one binary, by default the main program.",
    .examples = "tracedb export app.tracedb --format perfetto -o app.pftrace\n"
                "tracedb export app.tracedb --format pprof -o app.pprof\n"
                "tracedb export app.tracedb --format lcov --binary app --source src -o app.info",
    .traits = TAKES_RANGE,
    .options =
        (const struct option_spec[]){
            {"format", OPTION_CHOICE,
             "chrome|perfetto|folded|lcov|pprof|callgrind|autofdo|profgen|bolt", "what to write",
             0},
            {"output", OPTION_TEXT, "FILE", "where to write it; - is standard output", 'o'},
            {"axis", OPTION_CHOICE, "time|instructions",
             "of a timeline (default: time, if the trace has it)", 0},
            {"max-events", OPTION_COUNT, "N", "of a timeline (default: 1,000,000)", 0},
            {"min-duration", OPTION_DURATION, "TIME", "leave out shorter calls, such as 10us", 0},
            {"min-instructions", OPTION_COUNT, "N", "leave out calls with fewer instructions", 0},
            {"whole-calls", OPTION_FLAG, NULL, "keep a call in one piece across a context switch",
             0},
            {"depth", OPTION_COUNT, "N", "keep only the outermost N levels (default: 250)", 0},
            {"weight", OPTION_CHOICE, "time|instructions",
             "of folded stacks; time is in nanoseconds (default: instructions)", 0},
            {"source", OPTION_TEXT, "DIR", "for lcov: only the source files under DIR", 0},
            INLINE_OPTION("show inlined calls too"),
            {"binary", OPTION_TEXT, "FILE",
             "the binary to optimise; for lcov: add its code that never ran", 0},
            {0},
        },
    .run = run,
};
