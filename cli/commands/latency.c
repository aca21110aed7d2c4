#include "query/analysis/latency.h"
#include "cli/command.h"
#include "query/analysis/resolution.h"
#include "query/engine/text.h"

enum { DEFAULT_SLOWEST = 5, BAR_COLUMNS = 40, EIGHTHS = 8 };

static const struct {
    const char *name, *keys[2]; /* by enum measure */
    unsigned percent;
} percentiles[] = {
    {"min", {"min_ns", "min_instructions"}, 0},
    {"median", {"median_ns", "median_instructions"}, 50},
    {"p90", {"p90_ns", "p90_instructions"}, 90},
    {"p99", {"p99_ns", "p99_instructions"}, 99},
    {"max", {"max_ns", "max_instructions"}, 100},
};

static const char *const measure_names[] = {"time", "instructions"};

struct report {
    struct store *store;
    struct output *output;
    struct latency_request request;
    struct latency latency;
    const char *function;
    uint64_t resolution_ns;
    struct histogram histogram; /* of all calls */
};

typedef vec(struct cell) cell_vec;

static struct cell cell_measured(enum measure measure, uint64_t value)
{
    return measure == MEASURE_TIME ? cell_duration(value) : cell_number(value);
}

static struct cell cell_call_duration(const struct call *call)
{
    return cell_duration(call_is_timed(call) ? call->duration_ns : UNKNOWN);
}

/* The caller's name or the thread's label. */
static bool group_name(const struct report *report, const struct latency_group *group,
                       const char **name, struct error *error)
{
    struct function_name caller;
    if (report->request.split == SPLIT_BY_THREAD)
        caller.name = store_thread(report->store, group->key)->label;
    else if (!function_name(report->store, group->key, &caller, error))
        return false;
    *name = caller.name;
    return true;
}

static const char *split_name(const struct report *report)
{
    return report->request.split == SPLIT_BY_THREAD ? "thread" : "caller";
}

static struct cell histogram_cell(const struct report *report, const struct latency_group *group,
                                  struct arena *arena)
{
    struct histogram histogram =
        histogram_like(&report->histogram, &group->of[report->request.measure]);
    struct cell *items = arena_alloc(arena, histogram.buckets * sizeof *items);
    for (size_t i = 0; i < histogram.buckets; i++)
        items[i] =
            cell_kept_object(arena, CELLS(keyed("from", cell_number(histogram.edges[i])),
                                          keyed("below", cell_number(histogram.edges[i + 1])),
                                          keyed("count", cell_number(histogram.counts[i]))));
    return cell_list(items, histogram.buckets);
}

static struct cell slowest_cell(const struct report *report, const struct latency_group *group,
                                struct arena *arena)
{
    struct cell *items = arena_alloc(arena, group->slowest.count * sizeof *items);
    for (size_t i = 0; i < group->slowest.count; i++) {
        const struct call *call = &group->slowest.data[i];
        const struct thread_row *thread = store_thread(report->store, call->thread);
        items[i] =
            cell_kept_object(arena, CELLS(keyed("position", cell_position(thread, call->index)),
                                          keyed("thread", cell_text(thread->label)),
                                          keyed("index", cell_number(call->index)),
                                          keyed("duration_ns", cell_call_duration(call)),
                                          keyed("instructions", cell_number(call->instructions))));
    }
    return cell_list(items, group->slowest.count);
}

/* The keys and values of a group in JSON and CSV. */
static void group_cells(const struct report *report, const struct latency_group *group,
                        const char *name, struct arena *arena, cell_vec *cells)
{
    cells->count = 0;
    vec_push(cells, keyed("function", cell_text(report->function)));
    if (report->request.split != SPLIT_NONE)
        vec_push(cells, keyed(split_name(report), cell_text(name)));
    vec_push(cells, keyed("count", cell_number(latency_count(group))));
    vec_push(cells, keyed("incomplete", cell_number(group->incomplete)));
    for (size_t measure = 0; measure < COUNT_OF(group->of); measure++) {
        const struct distribution *values = &group->of[measure];
        for (size_t i = 0; i < COUNT_OF(percentiles); i++)
            vec_push(cells,
                     keyed(percentiles[i].keys[measure],
                           cell_number(distribution_percentile(values, percentiles[i].percent))));
        vec_push(cells, keyed(measure == MEASURE_TIME ? "mean_ns" : "mean_instructions",
                              cell_number(distribution_mean(values))));
    }
    vec_push(cells, keyed("resolution_ns", cell_number(report->resolution_ns)));
    vec_push(cells, keyed("measure", cell_text(measure_names[report->request.measure])));
    vec_push(cells, keyed("histogram", histogram_cell(report, group, arena)));
    vec_push(cells, keyed("slowest", slowest_cell(report, group, arena)));
}

static bool print_data(const struct report *report, struct error *error)
{
    struct arena arena = {0};
    cell_vec cells = {0};
    group_cells(report, &report->latency.all, NULL, &arena, &cells);
    output_columns_of(report->output, cells.data, cells.count);
    if (report->request.split == SPLIT_NONE)
        output_row(report->output, cells.data, cells.count);
    bool ok = true;
    vec_each (group, &report->latency.groups) {
        const char *name;
        if (!(ok = group_name(report, group, &name, error)))
            break;
        arena_free(&arena);
        group_cells(report, group, name, &arena, &cells);
        output_row(report->output, cells.data, cells.count);
    }
    arena_free(&arena);
    vec_free(&cells);
    return ok;
}

static void print_heading(const struct report *report)
{
    const struct latency_group *all = &report->latency.all;
    uint64_t count = latency_count(all), untimed = count - all->of[MEASURE_TIME].count;
    output_line(report->output, "%s: %s complete call%s", report->function, count_text(count).text,
                plural(count));
    if (all->incomplete)
        output_line(report->output, "Left out: %s call%s that a gap or an end of the trace cuts.",
                    count_text(all->incomplete).text, plural(all->incomplete));
    if (report->resolution_ns == UNKNOWN) {
        output_line(report->output,
                    "The trace has no time, so calls are measured in instructions.");
        return;
    }
    bool coarse = report->request.measure == MEASURE_TIME &&
                  distribution_percentile(&all->of[MEASURE_TIME], 50) < report->resolution_ns / 2;
    output_line(report->output, "The trace's time resolution is %s.%s",
                duration_text(report->resolution_ns).text,
                coarse ? " Most calls are shorter: try --measure instructions." : "");
    if (untimed)
        output_line(report->output, "%s call%s no time.", count_text(untimed).text,
                    untimed == 1 ? " has" : "s have");
}

static void add_percentiles(cell_vec *cells, const struct latency_group *group,
                            enum measure measure)
{
    const struct distribution *values = &group->of[measure];
    for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
        uint64_t value = distribution_percentile(values, percentiles[i].percent);
        vec_push(cells, keyed(percentiles[i].name, cell_measured(measure, value)));
    }
    vec_push(cells, keyed("mean", cell_measured(measure, distribution_mean(values))));
}

static void print_percentiles(const struct report *report)
{
    const struct latency_group *all = &report->latency.all;
    enum measure first = all->of[MEASURE_TIME].count ? MEASURE_TIME : MEASURE_INSTRUCTIONS;
    for (enum measure measure = first; measure <= MEASURE_INSTRUCTIONS; measure++) {
        cell_vec cells = {0};
        vec_push(&cells, keyed("", cell_text(measure_names[measure])));
        add_percentiles(&cells, all, measure);
        if (measure == first)
            output_columns_of(report->output, cells.data, cells.count);
        output_row(report->output, cells.data, cells.count);
        vec_free(&cells);
    }
}

static uint64_t tallest(const struct histogram *histogram)
{
    uint64_t most = 1;
    for (size_t i = 0; i < histogram->buckets; i++)
        most = MAX_OF(most, histogram->counts[i]);
    return most;
}

/* Rounded up, so that a single call shows. */
static uint64_t scaled(const struct histogram *histogram, size_t bucket, uint64_t full)
{
    uint64_t most = tallest(histogram);
    return (histogram->counts[bucket] * full + most - 1) / most;
}

static void print_histogram(const struct report *report)
{
    static const char *const ends[EIGHTHS] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    static const struct column columns[] = {
        {"from", IN_ALL}, {"below", IN_ALL}, {"calls", IN_ALL}, {"", IN_ALL}};
    const struct histogram *histogram = &report->histogram;
    enum measure measure = report->request.measure;
    OUTPUT_COLUMNS(report->output, columns);
    for (size_t first = 0, end; first < histogram->buckets; first = end) {
        for (end = first + 1; !histogram->counts[first] && !histogram->counts[end];)
            end++;
        struct buffer bar = {0};
        uint64_t length = scaled(histogram, first, BAR_COLUMNS * EIGHTHS);
        for (; length >= EIGHTHS; length -= EIGHTHS)
            append_text(&bar, "█");
        append_text(&bar, ends[length]);
        OUTPUT_ROW(report->output, cell_measured(measure, histogram->edges[first]),
                   cell_measured(measure, histogram->edges[end]),
                   cell_number(histogram->counts[first]), cell_text(buffer_string(&bar)));
        vec_free(&bar);
    }
}

static bool print_slowest(const struct report *report, struct error *error)
{
    static const struct column columns[] = {
        {"slowest", IN_ALL}, {"duration", IF_KNOWN}, {"instructions", IN_ALL}, {"caller", IN_ALL}};
    OUTPUT_COLUMNS(report->output, columns);
    vec_each (call, &report->latency.all.slowest) {
        struct function_name caller;
        if (!function_name(report->store, call->caller, &caller, error))
            return false;
        OUTPUT_ROW(
            report->output, cell_position(store_thread(report->store, call->thread), call->index),
            cell_call_duration(call), cell_number(call->instructions), cell_text(caller.name));
    }
    return true;
}

/* A character for each bucket of the whole histogram. */
static void append_sparkline(struct buffer *out, const struct histogram *histogram)
{
    static const char *const heights[EIGHTHS + 1] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    for (size_t i = 0; i < histogram->buckets; i++)
        append_text(out, heights[scaled(histogram, i, EIGHTHS)]);
}

static bool print_groups(const struct report *report, struct error *error)
{
    enum measure measure = report->request.measure;
    vec_each (group, &report->latency.groups) {
        const char *name;
        if (!group_name(report, group, &name, error))
            return false;
        struct histogram histogram = histogram_like(&report->histogram, &group->of[measure]);
        struct buffer sparkline = {0};
        append_sparkline(&sparkline, &histogram);
        const struct call *slowest = group->slowest.count ? group->slowest.data : NULL;

        cell_vec cells = {0};
        vec_push(&cells, keyed("calls", cell_number(latency_count(group))));
        if (report->latency.all.incomplete)
            vec_push(&cells, keyed("incomplete", cell_number(group->incomplete)));
        add_percentiles(&cells, group, measure);
        vec_push(&cells, keyed("histogram", cell_text(buffer_string(&sparkline))));
        vec_push(&cells, keyed("slowest",
                               slowest ? cell_position(store_thread(report->store, slowest->thread),
                                                       slowest->index)
                                       : cell_null()));
        vec_push(&cells, keyed(split_name(report), cell_text(name)));
        if (group == report->latency.groups.data)
            output_columns_of(report->output, cells.data, cells.count);
        output_row(report->output, cells.data, cells.count);
        vec_free(&cells);
        vec_free(&sparkline);
    }
    return true;
}

static bool print_table(const struct report *report, struct error *error)
{
    print_heading(report);
    if (latency_count(&report->latency.all)) {
        output_line(report->output, "%s", "");
        print_percentiles(report);
        output_line(report->output, "%s", "");
        print_histogram(report);
    }
    if (report->latency.groups.count || report->latency.all.slowest.count)
        output_line(report->output, "%s", "");
    return report->latency.groups.count ? print_groups(report, error)
                                        : print_slowest(report, error);
}

static bool report_latency(struct report *report, struct error *error)
{
    struct latency_request *request = &report->request;
    struct function_name only = {report->function, NULL};
    if ((request->functions->count == 1 &&
         !function_name(report->store, *request->functions->data, &only, error)) ||
        !time_resolution(report->store, &report->resolution_ns, error) ||
        !latency_measure(report->store, request, &report->latency, error))
        return false;
    report->function = only.name;
    if (!report->latency.all.of[MEASURE_TIME].count)
        request->measure = MEASURE_INSTRUCTIONS;
    report->histogram = histogram_of(&report->latency.all.of[request->measure],
                                     request->measure == MEASURE_TIME ? report->resolution_ns : 1);
    return true;
}

static bool run(struct invocation *invocation, struct error *error)
{
    struct function_set functions;
    if (!declare_gaps(invocation, &invocation->range, error) ||
        !functions_find(invocation->store, invocation->operands[1], &functions, error))
        return false;
    struct report report = {
        invocation->store,
        invocation->output,
        .request = {&invocation->range, &functions,
                    (enum latency_split)option_number(invocation, "by", SPLIT_NONE),
                    (enum measure)option_number(invocation, "measure", MEASURE_TIME),
                    .slowest = option_number(invocation, "slowest", DEFAULT_SLOWEST)},
        .function = invocation->operands[1],
    };
    bool ok = report_latency(&report, error) &&
              (invocation->format == FORMAT_TABLE ? print_table : print_data)(&report, error);
    latency_release(&report.latency);
    vec_free(&functions);
    return ok;
}

const struct command latency_command = {
    .name = "latency",
    .operands = "STORE FUNCTION",
    .summary = "show how long the calls of a function take",
    .description =
        "Show exact percentiles, a histogram and the slowest of the calls of FUNCTION that start "
        "in the range. Calls that a gap or an end of the trace cuts are counted, and left out of "
        "the rest. A trace without time is measured in instructions.\n"
        "Give one of the slowest positions to `tracedb explain` or `tracedb tree`.",
    .examples = "tracedb latency app.tracedb handle_request\n"
                "tracedb latency app.tracedb malloc --by caller --measure instructions",
    .traits = READS_STORE | TAKES_RANGE | PRINTS_ROWS,
    .options =
        (const struct option_spec[]){
            {"by", OPTION_CHOICE, "caller|thread", "a row for each caller or each thread", 0},
            {"measure", OPTION_CHOICE, "time|instructions",
             "what the histogram and the slowest calls go by (default: time, if the trace has it)",
             0},
            {"slowest", OPTION_COUNT, "N", "list the N slowest calls (default: 5)", 0},
            {0},
        },
    .run = run,
};
