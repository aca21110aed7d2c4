/* An outline as indented phrases, or as a ranking. */
#include <inttypes.h>

#include "cli/presenters/presenter.h"

static const struct heading line_headings[] = {{"position", IN_ALL}, {"outline", IN_ALL}};
static const struct heading hot_headings[] = {{"position", IN_ALL},      {"instructions", IN_ALL},
                                              {"share", IN_ALL},         {"times", IN_ALL},
                                              {"duration_ns", IF_KNOWN}, {"code", IN_ALL}};

static void append_counted(struct buffer *text, struct cell count, uint64_t least, const char *noun)
{
    if (cell_is_known(count) && count.number >= least)
        append_format(text, ", %s %s%s", count_text(count.number).text, noun, plural(count.number));
}

/* "main+0x1f (app.c:12), 3 blocks" */
static void append_code(struct presentation *presentation, struct row row)
{
    struct buffer *text = &presentation->text;
    uint64_t offset = row_cell(row, "offset").number;
    bool before = (int64_t)offset < 0;
    const char *file = text_in(row_cell(row, "file"));
    append_format(text, "%s%c0x%" PRIx64, name_in(presentation, row_cell(row, "function")),
                  before ? '-' : '+', before ? -offset : offset);
    if (file)
        append_format(text, " (%s:%" PRIu64 ")", path_base(file), number_in(row_cell(row, "line")));
    append_counted(text, row_cell(row, "blocks"), 2, "block");
}

static void present_hot(struct presentation *presentation, struct row row)
{
    HEADINGS(presentation, hot_headings);
    append_code(presentation, row);
    append_counted(&presentation->text, row_cell(row, "unit_instructions"), 0, "instruction");
    OUTPUT_ROW(presentation->output, position_in(row), row_cell(row, "instructions"),
               row_cell(row, "share"), row_cell(row, "repeat"), row_cell(row, "duration_ns"),
               cell_text(buffer_string(&presentation->text)));
}

static void present_line(struct presentation *presentation, struct row row)
{
    HEADINGS(presentation, line_headings);
    struct buffer *text = &presentation->text;
    struct cell record = row_cell(row, "record"), kind = row_cell(row, "kind"),
                as_at = row_cell(row, "as_at");
    uint64_t depth = number_in(row_cell(row, "depth")),
             ns = number_in(row_cell(row, "duration_ns"));
    append_format(text, "%*s", 2 * (int)MIN_OF(depth, MAX_INDENTED_DEPTH), "");
    if (depth > MAX_INDENTED_DEPTH)
        append_format(text, "[%" PRIu64 "] ", depth);
    if (is_word(record, "gap"))
        append_format(text, "*** gap: %s", text_in(row_cell(row, "event")));
    else if (!cell_is_known(kind) || is_word(kind, "call"))
        append_format(text, "%s %s", is_word(record, "return") ? "return from" : "call",
                      name_in(presentation, row_cell(row, "function")));
    else if (is_word(kind, "loop"))
        append_text(text, "loop");
    else
        append_code(presentation, row);
    append_counted(text, row_cell(row, "repeat"), 2, "time");
    append_counted(text, row_cell(row, "instructions"), 0, "instruction");
    /* Most lines are shorter than the time between two timing packets. */
    if (ns != UNKNOWN && ns)
        append_format(text, ", %s", duration_text(ns).text);
    if (cell_is_known(as_at))
        append_format(text, ", as at %s:%" PRIu64, as_at.text, as_at.number);
    OUTPUT_ROW(presentation->output, position_in(row), cell_text(buffer_string(text)));
}

static void present(struct presentation *presentation, struct row row)
{
    (option_given(presentation->inquiry, "hot") ? present_hot : present_line)(presentation, row);
}

const struct presenter outline_table = {&outline_question, FORMAT_TABLE, present, NULL};
