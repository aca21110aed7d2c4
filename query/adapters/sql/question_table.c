/* Any question as a table: the keys of its rows are columns, and its options hidden ones. */
#include <assert.h>
#include <stdio.h>

#include "query/adapters/rows.h"
#include "query/adapters/sql/table.h"

enum { MAX_COLUMNS = 96, NO_OPTION = -1, FIRST_PLAN_LETTER = 'A' };

/* `thread` is both a key and an option, so that asking for a thread's rows selects the thread. */
struct table_column {
    char name[64];
    const struct column *key; /* NULL if it is hidden */
    int option;
};

struct layout {
    struct table_column columns[MAX_COLUMNS];
    int count;
};

struct question_rows {
    struct rows rows;
    const struct request *request;
    struct layout layout;
    uint64_t search, number;
    size_t notices_passed;
    struct buffer text;
};

static struct table_column *find_column(struct layout *layout, const char *name)
{
    for (int i = 0; i < layout->count; i++)
        if (strcmp(layout->columns[i].name, name) == 0)
            return &layout->columns[i];
    return NULL;
}

static void add_column(struct layout *layout, const char *before, const char *name,
                       const char *after, const struct column *key, int option)
{
    assert(layout->count < MAX_COLUMNS);
    struct table_column *column = &layout->columns[layout->count++];
    *column = (struct table_column){.key = key, .option = option};
    snprintf(column->name, sizeof column->name, "%s%s%s", before, name, after);
}

static void add_key(struct layout *layout, const struct column *key)
{
    if (key->use != IN_TABLE && !find_column(layout, key->key))
        add_column(layout, "", key->key, "", key, NO_OPTION);
}

static void lay_out(const struct inquiry *inquiry, struct layout *layout)
{
    layout->count = 0;
    for (const struct shape *shape = inquiry->question->shapes; shape->count; shape++)
        for (size_t i = 0; i < shape->count; i++)
            add_key(layout, &shape->columns[i]);
    if (inquiry->question->traits & COUNTS_GAPS)
        add_key(layout, &gaps_column);
    vec_each (option, &inquiry->options.values) {
        int number = (int)(option - inquiry->options.values.data);
        struct short_text name = options_spell(&inquiry->options, option->spec->name);
        struct table_column *same = find_column(layout, name.text);
        bool is_end = !strcmp(name.text, "from") || !strcmp(name.text, "to");
        if (same && !strcmp(name.text, "thread"))
            same->option = number;
        else
            add_column(layout, same ? "with_" : "", name.text, is_end ? "_position" : "", NULL,
                       number);
    }
}

static void declare(const struct sql_table *table, struct buffer *columns)
{
    static const char *const types[] = {"TEXT", "INTEGER", "REAL", "INTEGER", "TEXT", ""};
    struct inquiry inquiry;
    struct layout layout;
    inquiry_start(&inquiry, table->question);
    lay_out(&inquiry, &layout);
    for (const struct table_column *column = layout.columns; column < layout.columns + layout.count;
         column++)
        append_format(columns, "%s\"%s\" %s", column > layout.columns ? ", " : "", column->name,
                      column->key ? types[column->key->type] : "HIDDEN");
    inquiry_release(&inquiry);
}

static bool is_always_there(const struct question *question, const char *key)
{
    for (const struct shape *shape = question->shapes; shape->count; shape++) {
        size_t i = 0;
        while (i < shape->count && strcmp(shape->columns[i].key, key) != 0)
            i++;
        if (i == shape->count)
            return false;
    }
    return true;
}

/* The plan has a letter for each value: the number of its option. */
static int choose_options(const struct sql_table *table, const struct layout *layout,
                          sqlite3_index_info *info, struct error *error)
{
    size_t used = 0;
    double cost = 1e9; /* it may replay the whole trace, so a join should ask it seldom */
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (constraint->iColumn < 0 || constraint->op == SQLITE_INDEX_CONSTRAINT_LIMIT ||
            constraint->op == SQLITE_INDEX_CONSTRAINT_OFFSET)
            continue;
        const struct table_column *column = &layout->columns[constraint->iColumn];
        bool is_equal = constraint->op == SQLITE_INDEX_CONSTRAINT_EQ;
        if (column->option == NO_OPTION || (column->key && !is_equal))
            continue;
        if (!constraint->usable && column->key && is_always_there(table->question, column->name)) {
            cost *= 1e9; /* only if two questions each wait for the other's thread */
            continue;
        }
        if (!is_equal) {
            error_set(error, ERROR_USAGE, "%s is an argument of %s: give it with =", column->name,
                      table->name);
            return SQLITE_ERROR;
        }
        if (!constraint->usable)
            return SQLITE_CONSTRAINT;
        info->idxStr[used++] = (char)(FIRST_PLAN_LETTER + column->option);
        info->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){(int)used, true};
    }
    info->idxStr[used] = 0;
    info->estimatedCost = cost / (double)(1 + used);
    info->estimatedRows = 1000;
    return SQLITE_OK;
}

static int choose(const struct sql_table *table, sqlite3_index_info *info, struct error *error)
{
    struct inquiry inquiry;
    struct layout layout;
    inquiry_start(&inquiry, table->question);
    lay_out(&inquiry, &layout);
    inquiry_release(&inquiry);
    if (!(info->idxStr = sqlite3_malloc(info->nConstraint + 1)))
        return SQLITE_NOMEM;
    int status = choose_options(table, &layout, info, error);
    info->needToFreeIdxStr = status == SQLITE_OK;
    if (status != SQLITE_OK) {
        sqlite3_free(info->idxStr);
        info->idxStr = NULL;
    }
    return status;
}

static int make_request(int flags, struct request *request, struct error *error)
{
    (void)flags, (void)error;
    for (size_t i = 0; request->plan[i]; i++)
        if (sqlite3_value_type(request->values[i]) == SQLITE_NULL)
            return 0;
    return 1;
}

static bool open_rows(void *state, const struct request *request, struct error *error)
{
    struct question_rows *rows = state;
    struct inquiry *inquiry = &rows->rows.inquiry;
    rows_close(&rows->rows);
    inquiry_start(inquiry, request->table->question);
    inquiry->store = request->store;
    lay_out(inquiry, &rows->layout);
    rows->request = request;
    rows->search = rows->number = rows->notices_passed = 0;
    for (size_t i = 0; request->plan[i]; i++) {
        struct option_value *option =
            &inquiry->options.values.data[request->plan[i] - FIRST_PLAN_LETTER];
        bool in_ns = option->spec->type == OPTION_DURATION &&
                     sqlite3_value_type(request->values[i]) == SQLITE_INTEGER;
        rows->text.count = 0;
        append_format(&rows->text, "%s%s", value_text(request->values[i]), in_ns ? "ns" : "");
        if (!options_set(&inquiry->options, option, buffer_string(&rows->text), error))
            return fail_within(error, "%s", request->table->name);
        rows->search = map_hash(rows->search + (uint64_t)request->plan[i]) ^
                       text_key(buffer_string(&rows->text));
    }
    return inquiry_check(inquiry, error) || fail_within(error, "%s", request->table->name);
}

static int next_row(void *state, struct error *error)
{
    struct question_rows *rows = state;
    int found = rows_next(&rows->rows, error);
    while (rows->notices_passed < rows->rows.notices.count)
        request_notice(rows->request, rows->rows.notices.data[rows->notices_passed++]);
    rows->number++;
    return found;
}

static struct cell cell_for(const struct question_rows *rows, const struct table_column *column)
{
    struct row row = rows->rows.row;
    for (size_t i = 0; column->key && i < row.shape->count; i++) {
        const struct column *own = &row.shape->columns[i];
        if (own->use != IN_TABLE && *own->key == *column->key->key &&
            !strcmp(own->key, column->key->key))
            return row.cells[i];
    }
    if (column->option == NO_OPTION)
        return cell_null();
    const struct option_value *option = &rows->rows.inquiry.options.values.data[column->option];
    return cell_text(option->texts.count ? *option->texts.data : NULL);
}

static bool give_column(void *state, int column, sqlite3_context *result, struct error *error)
{
    (void)error;
    struct question_rows *rows = state;
    struct cell cell = cell_for(rows, &rows->layout.columns[column]);
    switch (cell_type(cell)) {
    case COLUMN_ANY:
        return true;
    case COLUMN_INTEGER:
    case COLUMN_BOOL:
        sqlite3_result_int64(result, (int64_t)cell.number);
        return true;
    case COLUMN_REAL:
        sqlite3_result_double(result, cell.real);
        return true;
    default:
        rows->text.count = 0;
        cell_write_plain(&rows->text, &cell);
        return give_text(result, buffer_string(&rows->text));
    }
}

static uint64_t identify_row(const void *state)
{
    const struct question_rows *rows = state;
    return row_identity(0, rows->number, rows->search);
}

static void close_rows(void *state)
{
    struct question_rows *rows = state;
    rows_close(&rows->rows);
    vec_free(&rows->text);
}

static void abandon_rows(void *state)
{
    rows_abandon(&((struct question_rows *)state)->rows);
}

struct sql_table question_table(const struct question *question)
{
    static const struct planner planner = {declare, choose, make_request};
    return (struct sql_table){question->table, .state_size = sizeof(struct question_rows),
                              open_rows,       next_row,
                              give_column,     identify_row,
                              close_rows,      &planner,
                              abandon_rows,    question};
}
