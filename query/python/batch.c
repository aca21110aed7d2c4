#include "query/python/batch.h"

#include "query/adapters/library/store.h"

enum { MOST_ROWS = 8192, MOST_TEXT_BYTES = 1 << 20 };

static bool is_ascii(const char *text)
{
    while (*text && !(*text & 0x80))
        text++;
    return !*text;
}

static struct change keep_as_text(struct batch *batch, const struct cell *cell)
{
    struct change change = {CHANGE_ASCII, .text = batch->text.count};
    if (cell->kind == CELL_ADDRESS || (cell_is_text(*cell) && is_ascii(cell->text))) {
        cell_write_plain(&batch->text, cell);
    } else {
        change.kind = CHANGE_JSON;
        cell_write_json(&batch->text, cell);
    }
    vec_push(&batch->text, 0);
    return change;
}

/* False if the column keeps its value. Lists are never shared, since Python can change them. */
static bool find_change(struct batch *batch, const struct cell *cell, struct change *latest)
{
    struct change change = {.number = cell->number};
    switch (cell->kind) {
    case CELL_TEXT:
    case CELL_FUNCTION:
        if (latest->kind == CHANGE_ASCII && strcmp(batch_text(batch, latest), cell->text) == 0)
            return false;
        __attribute__((fallthrough));
    case CELL_ADDRESS:
    case CELL_POSITION:
    case CELL_OBJECT:
        *latest = keep_as_text(batch, cell);
        return true;
    case CELL_LIST:
        *latest =
            cell->number ? keep_as_text(batch, cell) : (struct change){.kind = CHANGE_EMPTY_LIST};
        return true;
    case CELL_NULL:
        change.kind = CHANGE_NULL;
        break;
    case CELL_ABSENT:
        change.kind = CHANGE_ABSENT;
        break;
    case CELL_BOOL:
        change.kind = CHANGE_BOOL;
        break;
    case CELL_REAL:
    case CELL_SHARE:
        change = (struct change){CHANGE_REAL, .real = cell->real};
        break;
    case CELL_SIGNED:
    case CELL_DURATION_CHANGE:
        change.kind = CHANGE_SIGNED;
        break;
    default:
        change.kind = CHANGE_UNSIGNED;
    }
    if (change.kind == latest->kind && change.number == latest->number)
        return false;
    *latest = change;
    return true;
}

static void add_row(struct batch *batch, const struct cell *cells)
{
    vec_reserve(&batch->changes, batch->columns.count + 1);
    struct change *next = batch->changes.data + batch->changes.count;
    for (uint32_t i = 0; i < batch->columns.count; i++) {
        struct batch_column *column = &batch->columns.data[i];
        if (find_change(batch, &cells[column->cell], &column->latest))
            *next++ = (struct change){column->latest.kind, i, {column->latest.number}};
    }
    *next++ = (struct change){.kind = CHANGE_END_OF_ROW};
    batch->changes.count = (size_t)(next - batch->changes.data);
    batch->rows++;
}

static void add_columns(struct batch *batch, const struct shape *shape)
{
    for (size_t i = 0; shape && i < shape->count; i++) {
        const struct column *column = &shape->columns[i];
        struct cell key = cell_text(column->key);
        if (column->use != IN_TABLE)
            vec_push(&batch->columns,
                     (struct batch_column){i, column->type, .key = keep_as_text(batch, &key)});
    }
}

struct filling {
    struct batch_reader *reader;
    struct batch *batch;
    const struct rows *rows;
    size_t shape;
};

/* Batches start at one row and double, so a reader that stops early has not waited for many. */
static bool take_row(void *context, struct row row)
{
    struct filling *filling = context;
    struct batch_reader *reader = filling->reader;
    struct batch *batch = filling->batch;
    reader->holds_row = filling->rows->shapes != filling->shape;
    if (reader->holds_row)
        return false;
    add_row(batch, row.cells);
    return batch->rows < MIN_OF(reader->rows_read + 1, MOST_ROWS) &&
           batch->text.count < MOST_TEXT_BYTES && !reader->is_due;
}

static tracedb_status read_rows(struct batch_reader *reader, struct batch *batch)
{
    struct rows *rows = answer_rows(reader->answer);
    tracedb_status status = reader->holds_row ? TRACEDB_OK : tracedb_next_row(reader->answer);
    struct filling filling = {reader, batch, rows, rows->shapes};
    add_columns(batch, rows->row.shape);
    reader->is_due = false;
    /* The first row makes the batch's allocations here, so they never are the answer's. */
    if (status == TRACEDB_OK && take_row(&filling, rows->row)) {
        rows->take = take_row;
        rows->taker = &filling;
        status = tracedb_next_row(reader->answer);
        rows->take = NULL;
        rows->taker = NULL;
    }
    reader->rows_read += batch->rows;
    return status;
}

tracedb_status batch_read(struct batch_reader *reader, struct batch *batch)
{
    ON_OUT_OF_MEMORY (NULL) {
        (void)fail_for_memory(&last_error);
        return TRACEDB_ERROR;
    }
    return read_rows(reader, batch);
}

void batch_release(struct batch *batch)
{
    vec_free(&batch->columns);
    vec_free(&batch->changes);
    vec_free(&batch->text);
}
