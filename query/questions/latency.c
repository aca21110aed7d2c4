#include "query/analysis/latency.h"
#include "query/analysis/resolution.h"
#include "query/engine/question.h"
#include "query/engine/text.h"
#include "query/questions/selection.h"

enum { DEFAULT_SLOWEST = 5 };

// clang-format off
#define GROUP_COLUMNS \
    {"count", COLUMN_INTEGER, IN_ALL}, {"incomplete", COLUMN_INTEGER, IN_ALL}, \
    {"min_ns", COLUMN_INTEGER, IN_ALL}, {"median_ns", COLUMN_INTEGER, IN_ALL}, \
    {"p90_ns", COLUMN_INTEGER, IN_ALL}, {"p99_ns", COLUMN_INTEGER, IN_ALL}, \
    {"max_ns", COLUMN_INTEGER, IN_ALL}, {"mean_ns", COLUMN_INTEGER, IN_ALL}, \
    {"min_instructions", COLUMN_INTEGER, IN_ALL}, {"median_instructions", COLUMN_INTEGER, IN_ALL}, \
    {"p90_instructions", COLUMN_INTEGER, IN_ALL}, {"p99_instructions", COLUMN_INTEGER, IN_ALL}, \
    {"max_instructions", COLUMN_INTEGER, IN_ALL}, {"mean_instructions", COLUMN_INTEGER, IN_ALL}, \
    {"resolution_ns", COLUMN_INTEGER, IN_ALL}, {"measure", COLUMN_TEXT, IN_ALL}, \
    {"histogram", COLUMN_JSON, IN_ALL}, {"slowest", COLUMN_JSON, IN_ALL}, \
    {"p999_ns", COLUMN_INTEGER, IN_ALL}, {"p999_instructions", COLUMN_INTEGER, IN_ALL}, \
    {"untimed", COLUMN_INTEGER, IN_ALL}, WAIT_COLUMNS, \
    {"unpaired_starts", COLUMN_INTEGER, IN_ALL}, {"unpaired_stops", COLUMN_INTEGER, IN_ALL}
// clang-format on

static const struct column caller_columns[] = {
    {"function", COLUMN_TEXT, IN_ALL}, {"caller", COLUMN_TEXT, IN_ALL}, GROUP_COLUMNS};
static const struct column thread_columns[] = {
    {"function", COLUMN_TEXT, IN_ALL}, {"thread", COLUMN_TEXT, IN_ALL}, GROUP_COLUMNS};
static const struct column plain_columns[] = {{"function", COLUMN_TEXT, IN_ALL}, GROUP_COLUMNS};

/* By enum latency_split. */
static const struct shape shapes[] = {
    SHAPE_OF(caller_columns), SHAPE_OF(thread_columns), SHAPE_OF(plain_columns), {0}};

struct report {
    struct inquiry *inquiry;
    struct store *store;
    struct latency_request request;
    struct latency latency;
    const char *function;
    uint64_t resolution_ns;
    struct histogram histogram; /* of all calls */
};

static struct cell cell_measured(enum measure measure, uint64_t value)
{
    return measure == MEASURE_TIME ? cell_duration(value) : cell_number(value);
}

static struct cell histogram_cell(const struct report *report, const struct latency_group *group,
                                  struct arena *arena)
{
    enum measure measure = report->request.measure;
    struct histogram histogram = histogram_like(&report->histogram, &group->of[measure]);
    struct cell *items = arena_alloc(arena, histogram.buckets * sizeof *items);
    for (size_t i = 0; i < histogram.buckets; i++)
        items[i] = cell_kept_object(
            arena, CELLS(keyed("from", cell_measured(measure, histogram.edges[i])),
                         keyed("below", cell_measured(measure, histogram.edges[i + 1])),
                         keyed("count", cell_number(histogram.counts[i]))));
    return cell_list(items, histogram.buckets);
}

static bool slowest_cell(const struct report *report, const struct latency_group *group,
                         struct arena *arena, struct cell *cell, struct error *error)
{
    struct cell *items = arena_alloc(arena, group->slowest.count * sizeof *items);
    for (size_t i = 0; i < group->slowest.count; i++) {
        const struct call *call = &group->slowest.data[i];
        const struct thread_row *thread = store_thread(report->store, call->thread);
        struct function_name caller;
        if (!function_name(report->store, call->caller, &caller, error))
            return false;
        items[i] = cell_kept_object(
            arena, CELLS(keyed("position", cell_position(thread, call->index)),
                         keyed("thread", cell_text(thread->label)),
                         keyed("index", cell_number(call->index)),
                         keyed("duration_ns",
                               cell_duration(call_is_timed(call) ? call->duration_ns : UNKNOWN)),
                         keyed("instructions", cell_number(call->instructions)),
                         keyed("caller", cell_function(caller.name))));
    }
    *cell = cell_list(items, group->slowest.count);
    return true;
}

static struct cell percentile_cell(const struct latency_group *group, enum measure measure,
                                   unsigned thousandths)
{
    return cell_measured(measure, distribution_quantile(&group->of[measure], thousandths));
}

#define STATISTICS(group, measure)                                                  \
    percentile_cell(group, measure, 0), percentile_cell(group, measure, 500),       \
        percentile_cell(group, measure, 900), percentile_cell(group, measure, 990), \
        percentile_cell(group, measure, 1000),                                      \
        cell_measured(measure, distribution_mean(&(group)->of[measure]))

static bool give_group(const struct report *report, const struct latency_group *group,
                       enum latency_split split, struct error *error)
{
    struct function_name caller = {0};
    struct arena arena = {0};
    struct cell slowest;
    bool ok =
        slowest_cell(report, group, &arena, &slowest, error) &&
        (split != SPLIT_BY_CALLER || function_name(report->store, group->key, &caller, error));
    if (ok) {
        const struct markers *markers = report->request.markers;
        struct wait_cells waits =
            split_duration(group->of[MEASURE_TIME].count ? group->split_ns : UNKNOWN, group->waits);
        struct cell function = cell_function(report->function);
        struct cell cells[] = {function,
                               split == SPLIT_BY_THREAD
                                   ? cell_text(store_thread(report->store, group->key)->label)
                               : split == SPLIT_BY_CALLER ? cell_function(caller.name)
                                                          : function,
                               cell_number(latency_count(group)),
                               cell_number(group->incomplete),
                               STATISTICS(group, MEASURE_TIME),
                               STATISTICS(group, MEASURE_INSTRUCTIONS),
                               cell_duration(report->resolution_ns),
                               cell_text(measure_name(report->request.measure)),
                               histogram_cell(report, group, &arena),
                               slowest,
                               percentile_cell(group, MEASURE_TIME, 999),
                               percentile_cell(group, MEASURE_INSTRUCTIONS, 999),
                               cell_number(latency_count(group) - group->of[MEASURE_TIME].count),
                               WAIT_CELLS(waits),
                               cell_number(markers ? markers->unpaired_starts : UNKNOWN),
                               cell_number(markers ? markers->unpaired_stops : UNKNOWN)};
        answer_row(report->inquiry, cells + (split == SPLIT_NONE), shapes[split].count);
    }
    arena_free(&arena);
    return ok;
}

/* People see all calls before the groups. */
static bool give_groups(const struct report *report, struct error *error)
{
    enum latency_split split = report->request.split;
    if (split == SPLIT_NONE || report->inquiry->reader.is_person) {
        answer_begin(report->inquiry, &shapes[SPLIT_NONE]);
        if (!give_group(report, &report->latency.all, SPLIT_NONE, error))
            return false;
    }
    if (split != SPLIT_NONE)
        answer_begin(report->inquiry, &shapes[split]);
    vec_each (group, &report->latency.groups)
        if (!give_group(report, group, split, error))
            return false;
    return true;
}

static bool measure(struct report *report, struct error *error)
{
    struct latency_request *request = &report->request;
    struct wait_history history = {0};
    request->history = &history;
    bool ok = (request->markers ? wait_history_read(report->store, request->range, &history, error)
                                : wait_history_of_calls(report->store, request->range,
                                                        request->functions, &history, error)) &&
              time_resolution(report->store, &report->resolution_ns, error) &&
              latency_measure(report->store, request, &report->latency, error);
    request->history = NULL;
    vec_free(&history);
    if (!ok)
        return false;
    if (!report->latency.all.of[MEASURE_TIME].count)
        request->measure = MEASURE_INSTRUCTIONS;
    report->histogram = histogram_of(&report->latency.all.of[request->measure],
                                     request->measure == MEASURE_TIME ? report->resolution_ns : 1);
    return true;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct selection selection = {0};
    enum latency_split split = (enum latency_split)option_number(inquiry, "by", SPLIT_NONE);
    bool ok = selection_read(inquiry, option_text(inquiry, "function"), &selection, error) &&
              (selection.name || fail_usage(error, "%s is missing",
                                            inquiry->options.as_flags ? "FUNCTION" : "function")) &&
              (!selection.request.markers || split != SPLIT_BY_CALLER ||
               fail_usage(error, "a span from a start to a stop has no caller")) &&
              answer_gaps(inquiry, &inquiry->range, error);
    struct report report = {inquiry, inquiry->store, selection.request, .function = selection.name};
    report.request.split = split;
    report.request.slowest = option_number(inquiry, "slowest", DEFAULT_SLOWEST);
    ok = ok && measure(&report, error) && give_groups(&report, error);
    latency_release(&report.latency);
    selection_release(&selection);
    return ok;
}

const struct question latency_question = {
    .name = "latency",
    .table = "latency",
    .summary = "show how long the calls of a function take",
    .description =
        "Show exact percentiles, a histogram and the slowest of the calls of FUNCTION that start "
        "in the range. Calls that a gap or an end of the trace cuts are counted, and left out of "
        "the rest. A trace without time is measured in instructions.\n"
        "Give one of the slowest positions to `tracedb explain` or `tracedb tree`.",
    .examples = "tracedb latency app.tracedb handle_request\n"
                "tracedb latency app.tracedb malloc --by caller --measure instructions\n"
                "tracedb latency app.tracedb --start accept --stop server.c:120",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"function", OPTION_TEXT, "FUNCTION", "the function", OPTIONAL_OPERAND},
            {"by", OPTION_CHOICE, "caller|thread", "a row for each caller or each thread", 0},
            {"measure", OPTION_CHOICE, "time|instructions",
             "what the histogram and the slowest calls go by (default: time, if the trace has it)",
             0},
            {"slowest", OPTION_COUNT, "N", "list the N slowest calls (default: 5)", 0},
            UNDER_OPTION,
            MARKER_OPTIONS,
            INLINE_OPTION("include the calls that were inlined"),
            {0},
        },
    .run = run,
};
