#include "cli/terminal/output.h"
#include "cli/terminal/cell_forms.h"
#include "cli/terminal/query_progress.h"
#include "cli/terminal/short_names.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "query/engine/text.h"

enum {
    /* A table is aligned a batch at a time; its columns can only widen. */
    BATCH_BYTES = 1 << 17,
    /* A longer cell pushes the rest of its own row, rather than that of every row. */
    MAX_ALIGNED_WIDTH = 56,
    COLUMN_GAP = 2,
};

struct layout {
    char *key;
    enum column_use use;
    size_t width;
    bool shown, right;
};

struct held_cell {
    size_t size, width;
};

struct output {
    enum format format;
    vec(struct layout) columns;
    bool header_due;
    struct buffer held_text;
    vec(struct held_cell) held; /* of whole rows */
    vec(struct cell) members;
    struct buffer text; /* ready to write */
    int write_error;
    struct short_names names; /* without a store, names stay whole */
};

struct output *output_create(enum format format)
{
    struct output *output = alloc_zeroed(1, sizeof *output);
    output->format = format;
    return output;
}

void output_shorten_names(struct output *output, struct store *store)
{
    short_names_release(&output->names);
    output->names = (struct short_names){.store = store};
}

const char *output_name(struct output *output, const char *name)
{
    return output->names.store ? short_name(&output->names, name) : name;
}

/* Pads a cell that is about to be appended. Blanks are owed until something follows them. */
static void pad(struct output *output, const struct layout *column, size_t width, size_t *owed)
{
    size_t spare = column->width - MIN_OF(width, column->width);
    if (column->right)
        *owed += spare;
    if (width) {
        vec_reserve(&output->text, *owed);
        memset(output->text.data + output->text.count, ' ', *owed);
        output->text.count += *owed;
        *owed = 0;
    }
    *owed += (column->right ? 0 : spare) + COLUMN_GAP;
}

static void write_table_header(struct output *output)
{
    struct buffer key = {0};
    size_t owed = 0;
    vec_each (column, &output->columns) {
        key.count = 0;
        if (column->shown)
            pad(output, column, escape_terminal(&key, column->key), &owed);
        buffer_append(&output->text, key.data, key.count);
    }
    vec_push(&output->text, '\n');
    vec_free(&key);
    output->header_due = false;
}

static void write_held_rows(struct output *output)
{
    if (output->held.count && output->header_due)
        write_table_header(output);
    const char *text = buffer_string(&output->held_text);
    for (size_t i = 0; i < output->held.count;) {
        size_t owed = 0;
        vec_each (column, &output->columns) {
            struct held_cell cell = output->held.data[i++];
            if (column->shown) {
                pad(output, column, cell.width, &owed);
                buffer_append(&output->text, text, cell.size);
            }
            text += cell.size;
        }
        vec_push(&output->text, '\n');
    }
    output->held.count = output->held_text.count = 0;
}

static void flush(struct output *output)
{
    hide_query_progress();
    write_held_rows(output);
    size_t size = output->text.count;
    if (size && !output->write_error &&
        (fwrite(output->text.data, 1, size, stdout) != size || fflush(stdout) != 0))
        output->write_error = errno;
    output->text.count = 0;
}

static void drop_columns(struct output *output)
{
    write_held_rows(output);
    vec_each (column, &output->columns)
        free(column->key);
    output->columns.count = 0;
}

static void write_members(struct output *output)
{
    if (output->format == FORMAT_JSON) {
        struct cell object = cell_object(output->members.data, output->members.count);
        cell_write_json(&output->text, &object);
    } else {
        size_t start = output->text.count;
        vec_each (cell, &output->members) {
            if (cell != output->members.data)
                vec_push(&output->text, ',');
            cell_write_csv(&output->text, cell);
        }
        if (output->text.count == start) /* readers skip an empty line */
            append_text(&output->text, "\"\"");
    }
    vec_push(&output->text, '\n');
    output->members.count = 0;
}

void output_columns(struct output *output, const struct heading *columns, size_t count)
{
    drop_columns(output);
    for (const struct heading *column = columns; column < columns + count; column++) {
        vec_push(&output->columns,
                 (struct layout){text_copy(column->key), column->use, strlen(column->key),
                                 .shown = column->use == IN_ALL || column->use == IN_TABLE});
        if (output->format == FORMAT_CSV && column->use != IN_TABLE)
            vec_push(&output->members, cell_text(column->key));
    }
    output->header_due = true;
    if (output->format == FORMAT_CSV)
        write_members(output);
}

static void hold_cell(struct output *output, struct layout *column, const struct cell *cell)
{
    size_t start = output->held_text.count, width = 0;
    if (column->use != IN_DATA) {
        struct cell shown =
            cell->kind == CELL_FUNCTION ? cell_text(output_name(output, cell->text)) : *cell;
        width = cell_write_table(&output->held_text, &shown);
    }
    vec_push(&output->held, (struct held_cell){output->held_text.count - start, width});
    if (width <= MAX_ALIGNED_WIDTH)
        column->width = MAX_OF(column->width, width);
    column->right |= cell->kind >= CELL_NUMBER;
    if (column->use == IF_KNOWN && !column->shown && cell->kind > CELL_ABSENT)
        column->shown = output->header_due = true;
}

bool output_row(struct output *output, const struct cell *cells, size_t count)
{
    assert(count == output->columns.count);
    for (size_t i = 0; i < count; i++) {
        struct layout *column = &output->columns.data[i];
        if (output->format == FORMAT_TABLE)
            hold_cell(output, column, &cells[i]);
        else if (column->use != IN_TABLE)
            vec_push(&output->members, keyed(column->key, cells[i]));
    }
    if (output->format != FORMAT_TABLE)
        write_members(output);
    if (output->text.count + output->held_text.count + output->held.count > BATCH_BYTES)
        flush(output);
    return !output->write_error;
}

void output_columns_of(struct output *output, const struct cell *cells, size_t count)
{
    struct heading *columns = alloc_zeroed(count, sizeof *columns);
    for (size_t i = 0; i < count; i++)
        columns[i].key = cells[i].key;
    output_columns(output, columns, count);
    free(columns);
}

bool output_failed(const struct output *output)
{
    return output->write_error;
}

void output_record(struct output *output, struct row row)
{
    drop_columns(output);
    size_t width = 0;
    for (size_t i = 0; i < row.shape->count; i++)
        width = MAX_OF(width, strlen(row.shape->columns[i].key));
    for (size_t i = 0; i < row.shape->count; i++) {
        const struct cell *cell = &row.cells[i];
        bool has_items = cell->kind == CELL_LIST && cell->number;
        if (cell->kind == CELL_ABSENT || row.shape->columns[i].use == IN_DATA)
            continue;
        for (size_t item = 0; item < (has_items ? cell->number : 1); item++) {
            append_format(&output->text, "%-*s", (int)width + COLUMN_GAP,
                          item ? "" : row.shape->columns[i].key);
            cell_write_table(&output->text, has_items ? &cell->items[item] : cell);
            vec_push(&output->text, '\n');
        }
    }
}

void output_line(struct output *output, const char *format, ...)
{
    if (output->format != FORMAT_TABLE)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *line = text_vformat(format, arguments);
    va_end(arguments);
    write_held_rows(output);
    escape_terminal(&output->text, line);
    vec_push(&output->text, '\n');
    free(line);
    if (output->text.count > BATCH_BYTES)
        flush(output);
}

void output_notice(struct output *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = text_vformat(format, arguments);
    va_end(arguments);
    struct buffer text = {0};
    append_text(&text, "tracedb: ");
    for (char *rest = message; rest && *rest;) {
        escape_terminal(&text, strsep(&rest, "\n"));
        vec_push(&text, '\n');
    }
    hide_query_progress();
    if (output)
        flush(output);
    fputs(buffer_string(&text), stderr);
    vec_free(&text);
    free(message);
}

bool output_finish(struct output *output, struct error *error)
{
    drop_columns(output);
    flush(output);
    int write_error = output->write_error;
    vec_free(&output->columns);
    vec_free(&output->held_text);
    vec_free(&output->held);
    vec_free(&output->members);
    vec_free(&output->text);
    short_names_release(&output->names);
    free(output);
    return !write_error || fail(error, "cannot write the output: %s", strerror(write_error));
}
