#include "cli/terminal/cell_forms.h"

void cell_write_csv(struct buffer *out, const struct cell *cell)
{
    if (cell_is_text(*cell)) {
        escape_csv(out, cell->text);
    } else if (cell->kind == CELL_POSITION || cell->kind == CELL_LIST ||
               cell->kind == CELL_OBJECT) {
        struct buffer text = {0};
        cell_write_plain(&text, cell);
        escape_csv(out, buffer_string(&text));
        vec_free(&text);
    } else {
        cell_write_plain(out, cell);
    }
}

static void write_percentage(struct buffer *out, double share)
{
    if (share >= 0 && share < 0.0005) /* most rows of a long ranking, and printf is slow */
        append_text(out, "0.0%");
    else
        append_format(out, "%.1f%%", 100 * share);
}

size_t cell_write_table(struct buffer *out, const struct cell *cell)
{
    size_t start = out->count, width = 0;
    switch (cell->kind) {
    case CELL_ABSENT:
        return 0;
    case CELL_NULL:
        return escape_terminal(out, "-");
    case CELL_TEXT:
    case CELL_FUNCTION:
        return escape_terminal(out, cell->text);
    case CELL_TIME:
        return escape_terminal(out, time_text(cell->number).text);
    case CELL_DURATION:
        return escape_terminal(out, duration_text(cell->number).text);
    case CELL_DURATION_CHANGE:
        width = escape_terminal(out, (int64_t)cell->number < 0 ? "-" : "");
        return width +
               escape_terminal(out, duration_text(width ? -cell->number : cell->number).text);
    case CELL_LIST:
    case CELL_OBJECT:
        for (size_t i = 0; i < cell->number; i++) {
            width += escape_terminal(out, i ? ", " : "");
            if (cell->kind == CELL_OBJECT) {
                width += escape_terminal(out, cell->items[i].key);
                width += escape_terminal(out, " ");
            }
            width += cell_write_table(out, &cell->items[i]);
        }
        return cell->number ? width : escape_terminal(out, "none");
    case CELL_SHARE:
        write_percentage(out, cell->real);
        break;
    case CELL_POSITION:
        width = escape_terminal(out, cell->text);
        start = out->count;
        vec_push(out, ':');
        append_decimal(out, cell->number);
        break;
    default:
        cell_write_plain(out, cell);
    }
    return width + out->count - start;
}
