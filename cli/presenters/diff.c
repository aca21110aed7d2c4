/* Comparisons of two runs: a ranking of changes, the causes for one function, or two paths. */
#include <inttypes.h>
#include <math.h>

#include "cli/presenters/presenter.h"
#include "query/engine/modules.h"
#include "query/questions/explanation_text.h"
#include "query/questions/listing.h"
#include "query/questions/questions.h"

enum { MOST_FRAMES = 12 };

/* Null unless both are known. */
static struct cell change_cell(struct cell old, struct cell new)
{
    if (!cell_is_known(old) || !cell_is_known(new))
        return cell_null();
    return (struct cell){old.kind == CELL_DURATION ? CELL_DURATION_CHANGE : CELL_SIGNED,
                         .number = new.number - old.number};
}

static struct cell growth_cell(struct cell old, struct cell new)
{
    if (!cell_is_known(old) || !cell_is_known(new) || !old.number)
        return cell_absent();
    return (struct cell){CELL_SHARE,
                         .real = ((double)new.number - (double)old.number) / (double)old.number};
}

static void print_sums(struct output *output, struct row row, const char *what)
{
    const struct heading headings[] = {
        {what, IN_ALL}, {"old", IN_ALL}, {"new", IN_ALL}, {"change", IN_ALL}, {"", IN_ALL}};
    struct cell old = row_cell(row, "old_instructions"), new = row_cell(row, "new_instructions");
    OUTPUT_COLUMNS(output, headings);
    OUTPUT_ROW(output, cell_text("instructions"), old, new, change_cell(old, new),
               growth_cell(old, new));
    old = cell_duration(number_in(row_cell(row, "old_ns")));
    new = cell_duration(number_in(row_cell(row, "new_ns")));
    if (cell_is_known(old) || cell_is_known(new))
        OUTPUT_ROW(output, cell_text("time"), old, new, change_cell(old, new),
                   growth_cell(old, new));
    output_line(output, "%s", "");
}

static void print_totals(struct output *output, struct row row)
{
    uint64_t changed = row_cell(row, "changed").number,
             functions = row_cell(row, "functions").number;
    print_sums(output, row, "");
    output_line(output, "%s of %s function%s changed in instructions or entries.",
                changed ? count_text(changed).text : "None", count_text(functions).text,
                plural(functions));
    if (changed)
        output_line(output, "%s", "");
}

static void print_change(struct presentation *presentation, struct row row)
{
    /* In the order of --sort's choices: the cost that ranks, and one to show beside it. */
    static const struct {
        const char *old, *new, *old_heading, *new_heading, *change_heading;
        size_t beside;
    } costs[] = {
        {"old_self_instructions", "new_self_instructions", "old_self", "new_self", "self_change",
         1},
        {"old_total_instructions", "new_total_instructions", "old_total", "new_total",
         "total_change", 0},
        {"old_self_ns", "new_self_ns", "old_self_ns", "new_self_ns", "self_time_change", 0},
        {"old_total_ns", "new_total_ns", "old_total_ns", "new_total_ns", "total_time_change", 1},
        {"old_self_instructions", "new_self_instructions", "old_self", "new_self", "self_change",
         1}};
    size_t own = option_number(presentation->inquiry, "sort", 0), beside = costs[own].beside;
    const struct heading headings[] = {{costs[own].change_heading, IN_ALL},
                                       {"", IN_ALL},
                                       {costs[own].old_heading, IN_ALL},
                                       {costs[own].new_heading, IN_ALL},
                                       {costs[beside].change_heading, IN_ALL},
                                       {"old_entries", IN_ALL},
                                       {"new_entries", IN_ALL},
                                       {"status", IF_KNOWN},
                                       {"module", IN_ALL},
                                       {"function", IN_ALL}};
    struct cell old = row_cell(row, costs[own].old), new = row_cell(row, costs[own].new),
                status = row_cell(row, "status");
    HEADINGS(presentation, headings);
    OUTPUT_ROW(presentation->output, change_cell(old, new), growth_cell(old, new), old, new,
               change_cell(row_cell(row, costs[beside].old), row_cell(row, costs[beside].new)),
               row_cell(row, "old_entries"), row_cell(row, "new_entries"),
               only_if(!is_word(status, "changed") && !is_word(status, "same"), status),
               cell_module(text_in(row_cell(row, "module"))), row_cell(row, "function"));
}

static void print_line_change(struct output *output, struct buffer *text, struct cell change)
{
    uint64_t old = number_in(cell_member(change, "old_line")),
             new = number_in(cell_member(change, "new_line"));
    const char *inlined = text_in(cell_member(change, "inlined_function"));
    text->count = 0;
    append_text(text, "  ");
    append_source(text, text_in(cell_member(change, "file")), new == UNKNOWN ? old : new);
    if (old != new &&old != UNKNOWN &&new != UNKNOWN)
        append_format(text, " (was %" PRIu64 ")", old);
    if (inlined)
        append_name(text, ", in ", inlined);
    append_format(text, ": %s instructions a call, instead of %s",
                  mean_text(cell_member(change, "new_instructions").real).text,
                  old == UNKNOWN ? "none"
                                 : mean_text(cell_member(change, "old_instructions").real).text);
    print_remark(output, buffer_string(text));
}

static void print_cause(struct presentation *presentation, struct cell cause, bool by_time)
{
    struct output *output = presentation->output;
    struct buffer *text = &presentation->text;
    struct cell extra = cell_member(cause, by_time ? "extra_ns" : "extra_instructions"),
                share = cell_member(cause, "share");
    struct cell position = cell_member(cause, "position"), lines = cell_member(cause, "lines"),
                file = cell_member(cause, "call_file");
    if (is_word(cell_member(cause, "cause"), "rest") && cell_is_known(share) &&
        fabs(share.real) < 1.0 / 200)
        return;
    extra.kind = by_time ? CELL_DURATION_CHANGE : extra.kind;
    OUTPUT_ROW(output, extra, only_if(cell_is_known(share), share), cell_member(cause, "cause"),
               only_if(cell_is_known(position), position),
               cell_source(text, text_in(cell_member(cause, "file")),
                           number_in(cell_member(cause, "line"))),
               cell_member(cause, "detail"));
    callers_text(text, cell_member(cause, "path"));
    if (cell_is_known(file)) {
        append_text(text, text->count ? ", called at " : "  called at ");
        append_source(text, file.text, number_in(cell_member(cause, "call_line")));
    }
    print_remark(output, buffer_string(text));
    for (size_t i = 0; (is_word(cell_member(cause, "cause"), "longer") ||
                        is_word(cell_member(cause, "cause"), "shorter")) &&
                       i < lines.number;
         i++)
        print_line_change(output, text, lines.items[i]);
}

static void print_calls(struct presentation *presentation, struct row row)
{
    static const struct heading headings[] = {{"extra", IN_ALL},    {"share", IF_KNOWN},
                                              {"cause", IN_ALL},    {"new_position", IN_ALL},
                                              {"source", IF_KNOWN}, {"", IN_ALL}};
    struct output *output = presentation->output;
    struct cell causes = row_cell(row, "causes");
    uint64_t old = row_cell(row, "old_calls").number;
    bool by_time = is_word(row_cell(row, "measure"), "time");
    output_line(output, "%s: %s call%s in the old run, and %s in the new",
                name_in(presentation, row_cell(row, "function")), count_text(old).text, plural(old),
                count_text(row_cell(row, "new_calls").number).text);
    output_line(output, "%s", "");
    print_sums(output, row, "mean call");
    if (!causes.number) {
        output_line(output,
                    by_time
                        ? "A call takes no measurably different time."
                        : "A call runs as many instructions as before, on the same call paths.");
        return;
    }
    output_line(output, "Where a call's %s changed:", by_time ? "time" : "instructions");
    output_line(output, "%s", "");
    OUTPUT_COLUMNS(output, headings);
    for (size_t i = 0; i < causes.number; i++)
        print_cause(presentation, causes.items[i], by_time);
}

/* "parse at parse.c:12", or with the module where there are no lines. */
static const char *place_text(struct presentation *presentation, struct cell function,
                              struct cell module, struct cell file, struct cell line)
{
    struct buffer *text = &presentation->text;
    text->count = 0;
    append_text(text, name_in(presentation, function));
    if (cell_is_known(file)) {
        append_text(text, " at ");
        append_source(text, file.text, number_in(line));
    } else if (cell_is_known(module)) {
        append_format(text, " (%s)", path_base(module.text));
    }
    return buffer_string(text);
}

static const char *place_in(struct presentation *presentation, struct cell object)
{
    return place_text(presentation, cell_member(object, "function"), cell_member(object, "module"),
                      cell_member(object, "file"), cell_member(object, "line"));
}

static void print_stack(struct presentation *presentation, const char *title, struct cell stack)
{
    struct output *output = presentation->output;
    size_t shown = stack.number > MOST_FRAMES + 1 ? MOST_FRAMES : stack.number;
    output_line(output, "%s", "");
    output_line(output, "%s", title);
    for (size_t i = 0; i < shown; i++)
        output_line(output, "  %s%s", place_in(presentation, stack.items[i]),
                    is_word(cell_member(stack.items[i], "kind"), "inline") ? ", inlined" : "");
    if (shown < stack.number)
        output_line(output, "  and %" PRIu64 " more frames; see `tracedb stack`",
                    stack.number - shown);
}

static bool are_alike(struct presentation *presentation, struct cell a, struct cell b)
{
    bool alike = a.number == b.number;
    for (size_t i = 0; alike && i < a.number; i++) {
        uint64_t first = text_key(place_in(presentation, a.items[i]));
        alike = first == text_key(place_in(presentation, b.items[i]));
    }
    return alike;
}

static void print_way(struct presentation *presentation, const char *run, struct cell position,
                      struct cell went, struct cell meets, struct cell after)
{
    OUTPUT_ROW(presentation->output, cell_text(run), position, meets, after,
               cell_member(went, "ip"), cell_text(place_in(presentation, went)));
}

static void print_parting(struct presentation *presentation, struct row row)
{
    static const struct heading headings[] = {
        {"run", IN_ALL},        {"branch", IN_ALL},
        {"meets_at", IF_KNOWN}, {"instructions_apart", IF_KNOWN},
        {"went_to", IN_ALL},    {"", IN_ALL}};
    struct output *output = presentation->output;
    struct cell meeting = row_cell(row, "meeting"), module = row_cell(row, "module");
    const char *place = place_text(presentation, row_cell(row, "function"), module,
                                   row_cell(row, "file"), row_cell(row, "line"));
    if (presentation->rows)
        output_line(output, "%s", "");
    output_line(output,
                row_cell(row, "decided_outside").number
                    ? "The runs part in code that is not compared, after leaving %s."
                    : "The runs part at a branch in %s.",
                place);
    if (cell_is_known(meeting))
        output_line(output, "They meet again in %s.", place_in(presentation, meeting));
    else
        output_line(output, "They do not meet again.");
    output_line(output, "%s", "");
    OUTPUT_COLUMNS(output, headings);
    print_way(presentation, "old", row_cell(row, "old_position"), row_cell(row, "old_went"),
              cell_member(meeting, "old_position"), cell_member(meeting, "old_instructions"));
    print_way(presentation, "new", row_cell(row, "new_position"), row_cell(row, "new_went"),
              cell_member(meeting, "new_position"), cell_member(meeting, "new_instructions"));
    struct cell old = row_cell(row, "old_stack"), new = row_cell(row, "new_stack");
    bool alike = are_alike(presentation, old, new);
    print_stack(presentation, alike ? "The stack in both runs:" : "The old run's stack:", old);
    if (!alike)
        print_stack(presentation, "The new run's stack:", new);
    if (!presentation->rows && !option_given(presentation->inquiry, "module") &&
        cell_is_known(module) && !module_is_program(module.text)) {
        output_line(output, "%s", "");
        output_line(output, "A library also branches on addresses and the environment; --module "
                            "NAME compares only your code.");
    }
}

static void present(struct presentation *presentation, struct row row)
{
    if (option_given(presentation->inquiry, "path"))
        print_parting(presentation, row);
    else if (option_given(presentation->inquiry, "function"))
        print_calls(presentation, row);
    else if (presentation->shapes == 1)
        print_totals(presentation->output, row);
    else
        print_change(presentation, row);
}

const struct presenter diff_table = {&diff_question, FORMAT_TABLE, .row = present};
