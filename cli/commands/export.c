#include <unistd.h>

#include "cli/command.h"
#include "cli/commands/export_profile.h"
#include "cli/destination.h"
#include "query/engine/inlining.h"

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
        {"base", 1 << EXPORT_FOLDED},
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

const struct thread_row *untimed_thread(const struct inquiry *inquiry)
{
    vec_each (span, &inquiry->range)
        if (span->first < span->end && !thread_has_ns(inquiry->store, span->thread))
            return span->thread;
    return NULL;
}

bool check_timed(const struct inquiry *inquiry, const char *instead, struct error *error)
{
    const struct thread_row *thread = untimed_thread(inquiry);
    return !thread ||
           fail(error, "thread %s has no times in seconds; use %s", thread->label, instead);
}

/* Before a store is read. */
static bool prepare(struct inquiry *inquiry, struct error *error)
{
    bool is_folded = export_format(inquiry) == EXPORT_FOLDED;
    return answer_gaps(inquiry, &inquiry->range, error) &&
           inquiry_show_inlined(inquiry, is_folded ? INLINE_BY_INSTRUCTION : INLINE_WHOLE_CALLS,
                                error);
}

static bool open_destination(struct destination *destination, const struct inquiry *inquiry,
                             struct error *error)
{
    enum export_format format = export_format(inquiry);
    if (!destination_open(destination, inquiry, error))
        return false;
    return (format != EXPORT_PERFETTO && format != EXPORT_PPROF) ||
           !isatty(fileno(destination->sink.file)) ||
           fail_usage(error, "the %s format is binary; write it to a file",
                      option_text(inquiry, "format"));
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    enum export_format format = export_format(inquiry);
    if (!check_options(inquiry, format, error) || !prepare(inquiry, error))
        return false;
    struct destination destination;
    struct exported_profile profile = {0};
    bool ok = open_destination(&destination, inquiry, error) &&
              (is_timeline(format) ? write_timeline(inquiry, &destination.sink, error)
               : option_given(inquiry, "base")
                   ? write_folded_with_base(inquiry, &destination.sink, error)
                   : exported_profile_read(inquiry, &profile, error) &&
                         exported_profile_write(inquiry, &profile, &destination.sink, error));
    exported_profile_release(&profile);
    return destination_close(&destination, ok, error);
}

static bool check_merging(const struct inquiry *inquiry, struct error *error)
{
    if (!check_options(inquiry, export_format(inquiry), error))
        return false;
    if (is_timeline(export_format(inquiry)))
        return fail_usage(error,
                          "--format %s is a timeline, which is of one store; profiles and coverage "
                          "can be of several",
                          option_text(inquiry, "format"));
    return (!option_given(inquiry, "base") ||
            fail_usage(error, "--base is compared with one store, not several")) &&
           destination_check(inquiry, error);
}

static bool gather(struct inquiry *inquiry, void *total, struct error *error)
{
    return prepare(inquiry, error) && exported_profile_read(inquiry, total, error);
}

static bool give(struct inquiry *inquiry, void *total, struct error *error)
{
    struct destination destination;
    bool ok = open_destination(&destination, inquiry, error) &&
              exported_profile_write(inquiry, total, &destination.sink, error);
    return destination_close(&destination, ok, error);
}

static const struct merging merging = {
    sizeof(struct exported_profile), gather, exported_profile_add, give, exported_profile_release,
    .check = check_merging};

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
        "(pre-aggregated) hold the ranges and branches of one binary, by default the main "
        "program.\n"
        "Several stores add up to one file, in any format but the two timelines.",
    .examples = "tracedb export app.tracedb --format perfetto -o app.pftrace\n"
                "tracedb export app.tracedb --format pprof -o app.pprof\n"
                "tracedb export nightly/ --format folded -o night.folded\n"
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
            {"base", OPTION_TEXT, "OLD",
             "for folded: put this store's weights before each stack's own, for a differential "
             "flame graph",
             0},
            {"source", OPTION_TEXT, "DIR", "for lcov: only the source files under DIR", 0},
            INLINE_OPTION("show inlined calls too"),
            {"binary", OPTION_TEXT, "FILE",
             "the binary to optimise; for lcov: add its code that never ran", 0},
            {0},
        },
    .run = run,
    .merging = &merging,
};
