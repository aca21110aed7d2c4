#include "query/engine/question.h"
#include "query/engine/text.h"
#include "query/questions/latency_report.h"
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

static struct cell cell_measured(enum measure measure, uint64_t value)
{
    return measure == MEASURE_TIME ? cell_duration(value) : cell_number(value);
}

static struct cell histogram_cell(const struct latency_report *report,
                                  const struct latency_group *group, struct arena *arena)
{
    enum measure measure = report->measure;
    struct histogram histogram = histogram_like(&report->histogram, &group->of[measure]);
    struct cell *items = arena_alloc(arena, histogram.buckets * sizeof *items);
    for (size_t i = 0; i < histogram.buckets; i++)
        items[i] = cell_kept_object(
            arena, CELLS(keyed("from", cell_measured(measure, histogram.edges[i])),
                         keyed("below", cell_measured(measure, histogram.edges[i + 1])),
                         keyed("count", cell_number(histogram.counts[i]))));
    return cell_list(items, histogram.buckets);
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

static void give_group(struct inquiry *inquiry, const struct latency_report *report,
                       const struct named_group *named, enum latency_split split)
{
    const struct latency_group *group = &named->calls;
    struct arena arena = {0};
    struct wait_cells waits =
        split_duration(group->of[MEASURE_TIME].count ? group->split_ns : UNKNOWN, group->waits);
    struct cell function = cell_function(report->function);
    struct cell cells[] = {function,
                           split == SPLIT_NONE ? function : cell_function(named->name),
                           cell_number(latency_count(group)),
                           cell_number(group->incomplete),
                           STATISTICS(group, MEASURE_TIME),
                           STATISTICS(group, MEASURE_INSTRUCTIONS),
                           cell_duration(report->resolution_ns),
                           cell_text(measure_name(report->measure)),
                           histogram_cell(report, group, &arena),
                           cell_list(named->slowest.data, named->slowest.count),
                           percentile_cell(group, MEASURE_TIME, 999),
                           percentile_cell(group, MEASURE_INSTRUCTIONS, 999),
                           cell_number(latency_count(group) - group->of[MEASURE_TIME].count),
                           WAIT_CELLS(waits),
                           cell_number(report->unpaired_starts),
                           cell_number(report->unpaired_stops)};
    answer_row(inquiry, cells + (split == SPLIT_NONE), shapes[split].count);
    arena_free(&arena);
}

/* People see all calls before the groups. */
static bool give(struct inquiry *inquiry, void *total, struct error *error)
{
    (void)error;
    struct latency_report *report = total;
    enum latency_split split = (enum latency_split)option_number(inquiry, "by", SPLIT_NONE);
    latency_report_finish(report);
    if (split == SPLIT_NONE || inquiry->reader.is_person) {
        answer_begin(inquiry, &shapes[SPLIT_NONE]);
        give_group(inquiry, report, &report->all, SPLIT_NONE);
    }
    if (split != SPLIT_NONE)
        answer_begin(inquiry, &shapes[split]);
    vec_each (group, &report->groups)
        give_group(inquiry, report, *group, split);
    return true;
}

static bool measure(struct store *store, struct latency_request request, const char *name,
                    bool names_store, struct latency_report *report, struct error *error)
{
    struct wait_history history = {0};
    struct latency latency = {0};
    request.history = &history;
    bool ok = (request.markers ? wait_history_read(store, request.range, &history, error)
                               : wait_history_of_calls(store, request.range, request.functions,
                                                       &history, error)) &&
              latency_measure(store, &request, &latency, error) &&
              latency_report_fill(report, store, &request, &latency, name, names_store, error);
    vec_free(&history);
    latency_release(&latency);
    return ok;
}

static bool gather_for(struct inquiry *inquiry, bool names_store, struct latency_report *report,
                       struct error *error)
{
    struct selection selection = {0};
    bool ok = selection_read(inquiry, option_text(inquiry, "function"), &selection, error);
    struct latency_request *request = &selection.request;
    request->split = (enum latency_split)option_number(inquiry, "by", SPLIT_NONE);
    request->slowest = option_number(inquiry, "slowest", DEFAULT_SLOWEST);
    ok = ok &&
         (!request->markers || request->split != SPLIT_BY_CALLER ||
          fail_usage(error, "a span from a start to a stop has no caller")) &&
         answer_gaps(inquiry, &inquiry->range, error) &&
         measure(inquiry->store, *request, selection.name, names_store, report, error);
    selection_release(&selection);
    return ok;
}

static bool gather(struct inquiry *inquiry, void *total, struct error *error)
{
    return gather_for(inquiry, true, total, error);
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct latency_report report = {0};
    bool ok = gather_for(inquiry, false, &report, error) && give(inquiry, &report, error);
    latency_report_release(&report);
    return ok;
}

static const struct merging merging = {
    sizeof(struct latency_report), gather, latency_report_add, give, latency_report_release,
    .keeps_shapes = true};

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
    .merging = &merging,
    .instead_of_operand = "start",
};
