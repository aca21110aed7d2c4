#include "query/engine/cell.h"

#include <inttypes.h>

static void write_real(struct buffer *out, double real)
{
    size_t start = out->count;
    append_format(out, "%.15g", real);
    if (strtod(buffer_string(out) + start, NULL) != real) {
        out->count = start;
        append_format(out, "%.17g", real);
    }
}

void cell_write_plain(struct buffer *out, const struct cell *cell)
{
    switch (cell->kind) {
    case CELL_NULL:
    case CELL_ABSENT:
        break;
    case CELL_TEXT:
    case CELL_FUNCTION:
        append_text(out, cell->text);
        break;
    case CELL_POSITION:
        append_text(out, cell->text);
        vec_push(out, ':');
        append_decimal(out, cell->number);
        break;
    case CELL_LIST:
    case CELL_OBJECT:
        cell_write_json(out, cell);
        break;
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

static void write_json_position(struct buffer *out, const struct cell *cell)
{
    escape_json(out, cell->text);
    *vec_last(out) = ':';
    append_decimal(out, cell->number);
    vec_push(out, '"');
}

void cell_write_json(struct buffer *out, const struct cell *cell)
{
    switch (cell->kind) {
    case CELL_NULL:
    case CELL_ABSENT:
        append_text(out, "null");
        break;
    case CELL_TEXT:
    case CELL_FUNCTION:
        escape_json(out, cell->text);
        break;
    case CELL_POSITION:
        write_json_position(out, cell);
        break;
    case CELL_ADDRESS:
        vec_push(out, '"');
        cell_write_plain(out, cell);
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
            cell_write_json(out, &cell->items[i]);
        }
        vec_push(out, object ? '}' : ']');
        break;
    }
    default:
        cell_write_plain(out, cell);
    }
}

struct cell cell_member(struct cell object, const char *key)
{
    for (size_t i = 0; object.kind == CELL_OBJECT && i < object.number; i++)
        if (strcmp(object.items[i].key, key) == 0)
            return object.items[i];
    return cell_null();
}

struct cell cell_copy(struct arena *arena, struct cell cell)
{
    cell.key = cell.key ? arena_text(arena, cell.key) : NULL;
    if (cell_is_text(cell) || cell.kind == CELL_POSITION) {
        cell.text = arena_text(arena, cell.text);
    } else if (cell.kind == CELL_LIST || cell.kind == CELL_OBJECT) {
        struct cell *items = arena_alloc(arena, cell.number * sizeof *items);
        for (size_t i = 0; i < cell.number; i++)
            items[i] = cell_copy(arena, cell.items[i]);
        cell.items = items;
    }
    return cell;
}
