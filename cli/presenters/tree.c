/* Calls, indented under their callers. */
#include "cli/presenters/presenter.h"

static void add_remark(struct buffer *label, bool applies, const char *remark)
{
    if (applies)
        append_format(label, "  [%s]", remark);
}

static struct cell label_of(struct presentation *presentation, struct row row)
{
    struct buffer *label = &presentation->text;
    struct cell event = row_cell(row, "event"), kind = row_cell(row, "kind");
    append_indentation(label, number_in(row_cell(row, "depth")));
    if (is_word(event, "stack_switch")) {
        append_text(label, "-- stack switch --");
    } else if (is_word(event, "other_stacks")) {
        append_text(label, "-- other stacks --");
    } else if (cell_is_known(event)) {
        append_format(label, "-- gap: %s --", event.text);
    } else {
        append_text(label, name_in(presentation, row_cell(row, "function")));
        add_remark(label, is_word(kind, "tail") || is_word(kind, "interrupt"), kind.text);
        add_remark(label, number_in(row_cell(row, "continued")) == 1, "continued");
        add_remark(label, number_in(row_cell(row, "complete")) == 0, "incomplete");
    }
    return cell_text(buffer_string(label));
}

/* The columns for people, and then the label. */
static void present(struct presentation *presentation, struct row row)
{
    enum { MOST_COLUMNS = 16 };
    struct heading headings[MOST_COLUMNS];
    struct cell cells[MOST_COLUMNS];
    size_t count = 0;
    for (size_t i = 0; i < row.shape->count && count + 1 < MOST_COLUMNS; i++) {
        const struct column *column = &row.shape->columns[i];
        headings[count] = (struct heading){column->key, column->use};
        cells[count] = row.cells[i];
        count += column->use != IN_DATA;
    }
    headings[count] =
        (struct heading){cell_is_known(row_cell(row, "calls")) ? "function" : "call", IN_ALL};
    cells[count++] = label_of(presentation, row);
    if (!presentation->rows)
        output_columns(presentation->output, headings, count);
    output_row(presentation->output, cells, count);
}

const struct presenter tree_table = {&tree_question, FORMAT_TABLE, present, NULL};
