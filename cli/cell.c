#include "cli/cell.h"

#include <inttypes.h>

#include "query/engine/text.h"

static void write_real(struct buffer *out, double real)
{
    size_t start = out->count;
    append_format(out, "%.15g", real);
    if (strtod(buffer_string(out) + start, NULL) != real) {
        out->count = start;
        append_format(out, "%.17g", real);
    }
}

/* The kinds that every form spells alike, as ASCII. */
static void write_plain(struct buffer *out, const struct cell *cell)
{
    switch (cell->kind) {
    case CELL_ADDRESS:
        append_hex(out, cell->number);
        break;
    case CELL_BOOL:
        append_text(out, cell->number ? "true" : "false");
        break;
    case CELL_SIGNED:
    case CELL_DURATION_CHANGE:
        append_format(out, "%" PRId64, (int64_t)cell->number);
        break;
    case CELL_REAL:
    case CELL_SHARE:
        write_real(out, cell->real);
        break;
    default:
        append_decimal(out, cell->number);
    }
}

static void write_position(struct buffer *out, const struct cell *cell, enum format format)
{
    char *text = text_format("%s:%" PRIu64, cell->text, cell->number);
    (format == FORMAT_JSON ? escape_json : escape_csv)(out, text);
    free(text);
}

static void write_json(struct buffer *out, const struct cell *cell)
{
    switch (cell->kind) {
    case CELL_NULL:
    case CELL_ABSENT:
        append_text(out, "null");
        break;
    case CELL_TEXT:
        escape_json(out, cell->text);
        break;
    case CELL_POSITION:
        write_position(out, cell, FORMAT_JSON);
        break;
    case CELL_ADDRESS:
        vec_push(out, '"');
        write_plain(out, cell);
        vec_push(out, '"');
        break;
    case CELL_LIST:
    case CELL_OBJECT: {
        bool object = cell->kind == CELL_OBJECT;
        vec_push(out, object ? '{' : '[');
        size_t start = out->count;
        for (size_t i = 0; i < cell->number; i++) {
            if (cell->items[i].kind == CELL_ABSENT)
                continue;
            if (out->count > start)
                vec_push(out, ',');
            if (object) {
                escape_json(out, cell->items[i].key);
                vec_push(out, ':');
            }
            write_json(out, &cell->items[i]);
        }
        vec_push(out, object ? '}' : ']');
        break;
    }
    default:
        write_plain(out, cell);
    }
}

static void write_csv(struct buffer *out, const struct cell *cell)
{
    if (cell->kind == CELL_TEXT) {
        escape_csv(out, cell->text);
    } else if (cell->kind == CELL_POSITION) {
        write_position(out, cell, FORMAT_CSV);
    } else if (cell->kind == CELL_LIST || cell->kind == CELL_OBJECT) {
        struct buffer json = {0};
        write_json(&json, cell);
        escape_csv(out, buffer_string(&json));
        vec_free(&json);
    } else if (cell->kind != CELL_NULL && cell->kind != CELL_ABSENT) {
        write_plain(out, cell);
    }
}

static void write_percentage(struct buffer *out, double share)
{
    if (share >= 0 && share < 0.0005) /* most rows of a long ranking, and printf is slow */
        append_text(out, "0.0%");
    else
        append_format(out, "%.1f%%", 100 * share);
}

static size_t write_table(struct buffer *out, const struct cell *cell)
{
    size_t start = out->count, width = 0;
    switch (cell->kind) {
    case CELL_ABSENT:
        return 0;
    case CELL_NULL:
        return escape_terminal(out, "-");
    case CELL_TEXT:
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
            width += write_table(out, &cell->items[i]);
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
        write_plain(out, cell);
    }
    return width + out->count - start;
}

size_t cell_write(struct buffer *out, const struct cell *cell, enum format format)
{
    if (format == FORMAT_TABLE)
        return write_table(out, cell);
    (format == FORMAT_JSON ? write_json : write_csv)(out, cell);
    return 0;
}
