/* Percentiles, a histogram, and the slowest calls or a line for each group. */
#include <stdio.h>

#include "cli/presenters/presenter.h"

enum { BAR_COLUMNS = 40, EIGHTHS = 8 };

typedef vec(struct cell) cell_vec;

static struct cell statistic(struct row row, const char *name, bool by_time)
{
    struct short_text key;
    snprintf(key.text, sizeof key.text, "%s_%s", name, by_time ? "ns" : "instructions");
    return row_cell(row, key.text);
}

static void add_statistics(cell_vec *cells, struct row row, bool by_time)
{
    static const char *const names[][2] = {{"min", "min"},  {"median", "median"}, {"p90", "p90"},
                                           {"p99", "p99"},  {"p999", "p99.9"},    {"max", "max"},
                                           {"mean", "mean"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        vec_push(cells, keyed(names[i][1], statistic(row, names[i][0], by_time)));
}

static void print_cells(struct output *output, cell_vec *cells, bool first)
{
    if (first)
        output_columns_of(output, cells->data, cells->count);
    output_row(output, cells->data, cells->count);
    vec_free(cells);
}

static void print_heading(struct presentation *presentation, struct row row)
{
    struct output *output = presentation->output;
    uint64_t count = number_in(row_cell(row, "count")),
             untimed = number_in(row_cell(row, "untimed"));
    uint64_t incomplete = number_in(row_cell(row, "incomplete")),
             resolution = number_in(row_cell(row, "resolution_ns"));
    struct cell starts = row_cell(row, "unpaired_starts"), stops = row_cell(row, "unpaired_stops");
    output_line(output, "%s: %s complete %s%s", name_in(presentation, row_cell(row, "function")),
                count_text(count).text, cell_is_known(starts) ? "span" : "call", plural(count));
    if (incomplete)
        output_line(output,
                    cell_is_known(starts)
                        ? "Left out: %s span%s with a gap."
                        : "Left out: %s call%s that a gap or an end of the trace cuts.",
                    count_text(incomplete).text, plural(incomplete));
    if (cell_is_known(starts) && (starts.number || stops.number))
        output_line(output, "Unpaired: %s start%s and %s stop%s.", count_text(starts.number).text,
                    plural(starts.number), count_text(stops.number).text, plural(stops.number));
    if (resolution == UNKNOWN) {
        output_line(output, "The trace has no time, so calls are measured in instructions.");
        return;
    }
    bool coarse = is_word(row_cell(row, "measure"), "time") &&
                  number_in(row_cell(row, "median_ns")) < resolution / 2;
    output_line(output, "The trace's time resolution is %s.%s", duration_text(resolution).text,
                coarse ? " Most calls are shorter: try --measure instructions." : "");
    if (untimed)
        output_line(output, "%s call%s no time.", count_text(untimed).text,
                    untimed == 1 ? " has" : "s have");
}

static void print_waits(struct output *output, struct row row)
{
    struct cell running = row_cell(row, "running_ns"), kernel = row_cell(row, "kernel_ns"),
                out = row_cell(row, "switched_out_ns");
    if (cell_is_known(running) && (kernel.number || out.number))
        output_line(output, "In all: %s running, %s in the kernel, %s switched out.",
                    duration_text(running.number).text, duration_text(kernel.number).text,
                    duration_text(out.number).text);
}

static void print_statistics(struct output *output, struct row row)
{
    bool timed = cell_is_known(row_cell(row, "min_ns"));
    for (int by_time = timed; by_time >= 0; by_time--) {
        cell_vec cells = {0};
        vec_push(&cells, keyed("", cell_text(by_time ? "time" : "instructions")));
        add_statistics(&cells, row, by_time);
        print_cells(output, &cells, by_time == timed);
    }
}

static uint64_t calls_in(struct cell histogram, size_t bucket)
{
    return cell_member(histogram.items[bucket], "count").number;
}

/* Rounded up, so that a single call shows. */
static uint64_t scaled(struct cell histogram, size_t bucket, uint64_t full)
{
    uint64_t most = 1;
    for (size_t i = 0; i < histogram.number; i++)
        most = MAX_OF(most, calls_in(histogram, i));
    return (calls_in(histogram, bucket) * full + most - 1) / most;
}

static void print_histogram(struct output *output, struct cell histogram, struct buffer *bar)
{
    static const char *const ends[EIGHTHS] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    static const struct heading headings[] = {
        {"from", IN_ALL}, {"below", IN_ALL}, {"calls", IN_ALL}, {"", IN_ALL}};
    OUTPUT_COLUMNS(output, headings);
    for (size_t first = 0, end; first < histogram.number; first = end) {
        for (end = first + 1;
             end < histogram.number && !calls_in(histogram, first) && !calls_in(histogram, end);)
            end++;
        uint64_t length = scaled(histogram, first, (uint64_t)BAR_COLUMNS * EIGHTHS);
        for (bar->count = 0; length >= EIGHTHS; length -= EIGHTHS)
            append_text(bar, "█");
        append_text(bar, ends[length]);
        OUTPUT_ROW(output, cell_member(histogram.items[first], "from"),
                   cell_member(histogram.items[end - 1], "below"),
                   cell_number(calls_in(histogram, first)), cell_text(buffer_string(bar)));
    }
}

static void print_slowest(struct output *output, struct cell slowest)
{
    static const struct heading headings[] = {{"slowest", IN_ALL},
                                              {"duration", IF_KNOWN},
                                              {"instructions", IN_ALL},
                                              {"caller", IF_KNOWN},
                                              {"store", IF_KNOWN}};
    if (slowest.number)
        output_line(output, "%s", "");
    OUTPUT_COLUMNS(output, headings);
    for (const struct cell *call = slowest.items; slowest.number--; call++)
        OUTPUT_ROW(output, cell_member(*call, "position"), cell_member(*call, "duration_ns"),
                   cell_member(*call, "instructions"), cell_member(*call, "caller"),
                   cell_member(*call, "store"));
}

static void present_all(struct presentation *presentation, struct row row)
{
    struct output *output = presentation->output;
    print_heading(presentation, row);
    print_waits(output, row);
    presentation->kept[0] = number_in(row_cell(row, "incomplete"));
    if (number_in(row_cell(row, "count"))) {
        output_line(output, "%s", "");
        print_statistics(output, row);
        output_line(output, "%s", "");
        print_histogram(output, row_cell(row, "histogram"), &presentation->text);
    }
    if (!option_given(presentation->inquiry, "by"))
        print_slowest(output, row_cell(row, "slowest"));
}

static void present_group(struct presentation *presentation, struct row row)
{
    static const char *const heights[EIGHTHS + 1] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    struct cell histogram = row_cell(row, "histogram"), slowest = row_cell(row, "slowest");
    for (size_t i = 0; i < histogram.number; i++)
        append_text(&presentation->text, heights[scaled(histogram, i, EIGHTHS)]);
    cell_vec cells = {0};
    vec_push(&cells, keyed("calls", row_cell(row, "count")));
    if (presentation->kept[0])
        vec_push(&cells, keyed("incomplete", row_cell(row, "incomplete")));
    add_statistics(&cells, row, is_word(row_cell(row, "measure"), "time"));
    vec_push(&cells, keyed("histogram", cell_text(buffer_string(&presentation->text))));
    vec_push(&cells, keyed("slowest",
                           slowest.number ? cell_member(*slowest.items, "position") : cell_null()));
    vec_push(&cells, keyed(row.shape->columns[1].key, row.cells[1]));
    if (!presentation->rows)
        output_line(presentation->output, "%s", "");
    print_cells(presentation->output, &cells, !presentation->rows);
}

static void present(struct presentation *presentation, struct row row)
{
    (presentation->shapes == 1 ? present_all : present_group)(presentation, row);
}

const struct presenter latency_table = {&latency_question, FORMAT_TABLE, present, NULL};
