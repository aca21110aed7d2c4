/* An explanation as prose, or as CSV with a row for each cause and one for the branch. */
#include <inttypes.h>
#include <math.h>

#include "cli/presenters/presenter.h"
#include "query/questions/explanation_text.h"
#include "query/questions/listing.h"

static void present_csv(struct presentation *presentation, struct row row)
{
    static const struct heading headings[] = {
        {"cause", IN_ALL},    {"extra_ns", IN_ALL}, {"extra_instructions", IN_ALL},
        {"share", IN_ALL},    {"calls", IN_ALL},    {"typical_calls", IN_ALL},
        {"position", IN_ALL}, {"function", IN_ALL}, {"mostly_in", IN_ALL},
        {"module", IN_ALL},   {"file", IN_ALL},     {"line", IN_ALL},
        {"detail", IN_ALL},   {"gaps", IN_ALL}};
    struct cell causes = row_cell(row, "causes"), branch = row_cell(row, "first_branch");
    struct cell cells[COUNT_OF(headings)];
    HEADINGS(presentation, headings);
    for (size_t i = 0; i < causes.number + cell_is_known(branch); i++) {
        for (size_t column = 0; column < COUNT_OF(headings); column++)
            cells[column] =
                cell_member(i < causes.number ? causes.items[i] : branch, headings[column].key);
        if (i == causes.number)
            cells[0] = cell_text("first_branch");
        cells[COUNT_OF(cells) - 1] = row_cell(row, "gaps");
        output_row(presentation->output, cells, COUNT_OF(cells));
    }
}

static void print_comparison(struct presentation *presentation, struct row row)
{
    static const struct heading headings[] = {
        {"", IN_ALL}, {"duration", IF_KNOWN}, {"instructions", IN_ALL}, {"", IN_ALL}};
    struct output *output = presentation->output;
    struct cell position = position_in(row);
    output_line(output, "%s at %s:%" PRIu64, name_in(presentation, row_cell(row, "function")),
                position.text, position.number);
    output_line(output, "%s", "");
    uint64_t others = number_in(row_cell(row, "other_calls")),
             compared = number_in(row_cell(row, "compared_calls"));
    char *basis = others == 1 ? text_copy("the only other call")
                  : others == compared
                      ? text_format("mean of the other %s", count_text(others).text)
                      : text_format("mean of %s from the middle of the other %s",
                                    count_text(compared).text, count_text(others).text);
    OUTPUT_COLUMNS(output, headings);
    OUTPUT_ROW(output, cell_text("this call"), row_cell(row, "duration_ns"),
               row_cell(row, "instructions"),
               cell_text(row_cell(row, "complete").number
                             ? ""
                             : "incomplete: a gap or an end of the trace cuts it"));
    OUTPUT_ROW(output, cell_text("typical"), cell_duration(number_in(row_cell(row, "typical_ns"))),
               row_cell(row, "typical_instructions"), cell_text(basis));
    free(basis);
}

static void print_verdict(const struct presentation *presentation, struct row row, bool by_time)
{
    struct output *output = presentation->output;
    double extra = row_cell(row, "extra").real;
    output_line(output, "%s", "");
    bool too_coarse = !by_time && !option_given(presentation->inquiry, "measure");
    if (cell_is_known(row_cell(row, "typical_ns")))
        output_line(output, "The trace's time resolution is %s%s.",
                    duration_text(number_in(row_cell(row, "resolution_ns"))).text,
                    too_coarse ? ": too coarse here, so instructions are compared" : "");
    else
        output_line(output, "These calls have no time, so they are compared in instructions.");
    if (extra > 0)
        output_line(output, "Where the extra %s%s went:",
                    amount_text(extra, by_time ? MEASURE_TIME : MEASURE_INSTRUCTIONS).text,
                    by_time ? "" : " instructions");
    else
        output_line(output, by_time ? "This call is not measurably slower than a typical one."
                                    : "This call runs no more instructions than a typical one.");
    output_line(output, "%s", "");
}

static void print_wait(struct presentation *presentation, struct cell wait)
{
    struct buffer *text = &presentation->text;
    struct cell runners = cell_member(wait, "meanwhile"), waker = cell_member(wait, "waker");
    uint64_t unlisted = cell_member(wait, "other_threads").number - runners.number;
    if (cell_is_known(wait) && !runners.number)
        print_remark(presentation->output, "  no other traced thread ran meanwhile");
    for (size_t i = 0; i < runners.number; i++) {
        text->count = 0;
        append_format(text, "  meanwhile %s ran %s instructions",
                      text_in(cell_member(runners.items[i], "thread")),
                      count_text(cell_member(runners.items[i], "instructions").number).text);
        append_name(text, ", mostly in ",
                    name_in(presentation, cell_member(runners.items[i], "mostly_in")));
        if (i + 1 == runners.number && unlisted)
            append_format(text, "; and %" PRIu64 " more ran", unlisted);
        print_remark(presentation->output, buffer_string(text));
    }
    if (!cell_is_known(waker))
        return;
    struct cell position = cell_member(waker, "position"), caller = cell_member(waker, "caller"),
                file = cell_member(waker, "file");
    text->count = 0;
    append_format(text, "  probably woken (an inference) at %s:%" PRIu64, position.text,
                  position.number);
    append_name(text, " by ", text_in(cell_member(waker, "function")));
    if (cell_is_known(caller))
        append_name(text, ", from ", caller.text);
    if (cell_is_known(file)) {
        append_text(text, " at ");
        append_source(text, file.text, number_in(cell_member(waker, "line")));
    }
    print_remark(presentation->output, buffer_string(text));
}

static void print_causes(struct presentation *presentation, struct cell causes, bool by_time)
{
    static const struct heading headings[] = {{"extra", IN_ALL},    {"share", IN_ALL},
                                              {"cause", IN_ALL},    {"position", IN_ALL},
                                              {"source", IF_KNOWN}, {"", IN_ALL}};
    struct output *output = presentation->output;
    OUTPUT_COLUMNS(output, headings);
    for (size_t i = 0; i < causes.number; i++) {
        struct cell cause = causes.items[i], share = cell_member(cause, "share"),
                    position = cell_member(cause, "position");
        if (is_word(cell_member(cause, "cause"), "rest") && fabs(share.real) < 1.0 / 200)
            continue;
        struct cell extra = cell_member(cause, by_time ? "extra_ns" : "extra_instructions");
        extra.kind = by_time ? CELL_DURATION_CHANGE : extra.kind;
        OUTPUT_ROW(output, extra, share, cell_member(cause, "cause"),
                   only_if(cell_is_known(position), position),
                   cell_source(&presentation->text, text_in(cell_member(cause, "file")),
                               number_in(cell_member(cause, "line"))),
                   cell_member(cause, "detail"));
        print_remark(output, callers_text(&presentation->text, cell_member(cause, "path")));
        print_wait(presentation, cell_member(cause, "wait"));
    }
    if (causes.number)
        output_line(output, "%s", "");
}

static void print_branch(struct presentation *presentation, struct cell branch)
{
    struct output *output = presentation->output;
    if (!cell_is_known(branch)) {
        output_line(output, "No branch went another way than in the typical calls.");
        return;
    }
    struct buffer *place = &presentation->more_text;
    struct cell position = cell_member(branch, "position");
    const char *file = text_in(cell_member(branch, "file")),
               *inlined = text_in(cell_member(branch, "inlined_function"));
    uint64_t line = number_in(cell_member(branch, "line"));
    if (file && line != UNKNOWN)
        append_format(place, "%s:%" PRIu64 " ", path_base(file), line);
    if (inlined)
        append_name(place, "in ", inlined);
    append_name(place, inlined ? ", inlined in " : "in ", text_in(cell_member(branch, "function")));
    output_line(output,
                "The first branch that went another way is at %s:%" PRIu64 ", %s:", position.text,
                position.number, buffer_string(place));
    output_line(output, "%s.", text_in(cell_member(branch, "detail")));
}

static void present_table(struct presentation *presentation, struct row row)
{
    bool by_time = is_word(row_cell(row, "measure"), "time");
    print_comparison(presentation, row);
    print_verdict(presentation, row, by_time);
    print_causes(presentation, row_cell(row, "causes"), by_time);
    print_branch(presentation, row_cell(row, "first_branch"));
}

const struct presenter explain_table = {&explain_question, FORMAT_TABLE, present_table, "tail"};
const struct presenter explain_csv = {&explain_question, FORMAT_CSV, present_csv, "tail"};
