#include "query/questions/row_sums.h"

struct summed_row {
    uint64_t identity, rows, stores;
    size_t last_store; /* that has added to it */
    size_t place;      /* among the rows, which settles ties */
    struct cell cells[];
};

static bool is_amount(struct cell cell)
{
    return cell.kind >= CELL_NUMBER && cell.kind != CELL_TIME;
}

static double real_of(struct cell cell)
{
    return cell_type(cell) == COLUMN_REAL ? cell.real
           : cell.kind == CELL_SIGNED     ? (double)(int64_t)cell.number
           : is_amount(cell)              ? (double)cell.number
                                          : 0;
}

static void add_cell(struct cell *sum, struct cell more)
{
    uint64_t before = sum->number;
    if (!is_amount(*sum))
        *sum = is_amount(more) ? more : *sum;
    else if (is_amount(more) &&
             (cell_type(*sum) == COLUMN_REAL || cell_type(more) == COLUMN_REAL ||
              __builtin_add_overflow((int64_t)before, (int64_t)more.number, &(int64_t){0})))
        *sum = cell_real(real_of(*sum) + real_of(more));
    else if (is_amount(more))
        sum->number += more.number;
}

/* 0 if the list lacks the key; else the character before it there. */
static char mark_in(const char *keys, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = keys; at && length && (at = strstr(at + 1, key));)
        if (strchr(" =", at[-1]) && at[length] == ' ')
            return at[-1];
    return '\0';
}

/* Returns the row that has that identity. */
static struct summed_row *add_row(struct row_sums *sums, struct summed_row head,
                                  const struct cell *cells, const bool *is_key)
{
    struct summed_row *row =
        sums->rule.keeps_rows ? NULL : map_get(&sums->by_identity, head.identity);
    if (row) {
        row->rows += head.rows;
        for (size_t i = 0; i < sums->columns.count; i++) {
            if (is_amount(row->cells[i]) != is_amount(cells[i]) &&
                mark_in(sums->rule.parts, sums->columns.data[i].key))
                row->cells[i] = cell_null();
            else if (!is_key[i])
                add_cell(&row->cells[i], cells[i]);
        }
        return row;
    }
    row = arena_alloc(&sums->memory, sizeof *row + sums->columns.count * sizeof *row->cells);
    *row = head;
    row->place = sums->rows.count;
    for (size_t i = 0; i < sums->columns.count; i++)
        row->cells[i] = cell_copy(&sums->memory, cells[i]);
    vec_push(&sums->rows, row);
    map_put(&sums->by_identity, head.identity, row);
    return row;
}

static void add_column(struct row_sums *sums, struct column column, bool is_key)
{
    column.key = arena_text(&sums->memory, column.key);
    vec_push(&sums->columns, column);
    vec_push(&sums->is_key, is_key);
}

/* 0 if the rule drops the key; else the character before it there. */
static char mark_of(const struct sum_rule *rule, const char *key)
{
    if (!rule->keys)
        return ' ';
    return mark_in(rule->keys, key);
}

static bool keeps(const struct row_sums *sums, const struct column *column)
{
    return column->use != IN_TABLE &&
           (!sums->drops_gaps || strcmp(column->key, gaps_column.key) != 0) &&
           mark_of(&sums->rule, column->key);
}

static void see_shape(void *context, const struct shape *shape)
{
    struct row_sums *sums = context;
    if (sums->shapes++)
        return;
    if (sums->rule.keeps_rows)
        add_column(sums, (struct column){"store", COLUMN_TEXT, IN_ALL}, true);
    for (const struct column *column = shape->columns; column < shape->columns + shape->count;
         column++)
        if (keeps(sums, column))
            add_column(sums, (struct column){column->key, column->type, IF_KNOWN},
                       mark_of(&sums->rule, column->key) == '=');
}

/* SIZE_MAX if there is none. */
static size_t column_of(const struct row_sums *sums, const char *key)
{
    vec_each (column, &sums->columns)
        if (strcmp(column->key, key) == 0)
            return (size_t)(column - sums->columns.data);
    return SIZE_MAX;
}

static uint64_t identity_of(struct row_sums *sums, const struct cell *cells)
{
    sums->identity.count = 0;
    for (size_t i = 0; i < sums->columns.count; i++) {
        if (cell_is_known(cells[i]) && (sums->is_key.data[i] || !is_amount(cells[i])))
            cell_write_json(&sums->identity, &cells[i]);
        vec_push(&sums->identity, ',');
    }
    return text_key(buffer_string(&sums->identity));
}

static bool see_row(void *context, struct row row)
{
    struct row_sums *sums = context;
    if (sums->shapes > 1)
        return false;
    struct cell *cells = alloc_zeroed(sums->columns.count, sizeof *cells);
    size_t count = 0;
    if (sums->rule.keeps_rows)
        cells[count++] = cell_text(sums->store);
    for (size_t i = 0; i < row.shape->count; i++)
        if (keeps(sums, &row.shape->columns[i]))
            cells[count++] = row.cells[i];
    add_row(sums, (struct summed_row){identity_of(sums, cells), .rows = 1}, cells,
            sums->is_key.data);
    alloc_free(cells);
    return true;
}

static void pass_notice(void *context, const char *text)
{
    const struct row_sums *sums = context;
    sums->outer.notice(sums->outer.context, text);
}

bool row_sums_gather(struct inquiry *inquiry, struct sum_rule rule, struct row_sums *sums,
                     struct error *error)
{
    *sums =
        (struct row_sums){rule, .outer = inquiry->reader, .store = inquiry->store->database.path,
                          .drops_gaps = inquiry->question->traits & COUNTS_GAPS};
    struct option_value *count = options_find(&inquiry->options, "count");
    if (count) /* it limits the merged rows */
        count->number = UNKNOWN;
    inquiry->reader = (struct answer_reader){sums, false, see_shape, see_row, pass_notice};
    bool ok = inquiry->question->run(inquiry, error);
    inquiry->reader = sums->outer;
    ok = ok && (column_of(sums, "module") == SIZE_MAX ||
                binaries_of_store(inquiry->store, &sums->binaries, error));
    return ok &&
           (sums->shapes <= 1 || fail_usage(error, "only one statement with rows can be merged"));
}

/* Puts the rows of one store in the terms of the total. */
struct matcher {
    struct map by_path; /* the store's binaries */
    uint32_t *numbers;
    size_t module, function; /* columns, or SIZE_MAX */
    struct buffer name;
};

static void match_row(const struct row_sums *sums, struct matcher *matcher, struct cell *cells)
{
    const struct known_binary *own = NULL, *known = NULL;
    if (matcher->module != SIZE_MAX && cell_is_text(cells[matcher->module])) {
        own = map_get(&matcher->by_path, text_key(cells[matcher->module].text));
        known = own ? &sums->binaries.list.data[matcher->numbers[own->row.id] - 1] : NULL;
        if (known)
            cells[matcher->module].text = known->row.path;
    }
    if (matcher->function != SIZE_MAX && cells[matcher->function].kind == CELL_FUNCTION)
        cells[matcher->function].text =
            merged_function_name(cells[matcher->function].text, own, known, &matcher->name);
}

static void add_rows(struct row_sums *sums, struct row_sums *part)
{
    struct matcher matcher = {.numbers = binaries_add(&sums->binaries, &part->binaries),
                              column_of(sums, "module"),
                              .function = column_of(sums, "function")};
    vec_each (binary, &part->binaries.list)
        map_put(&matcher.by_path, text_key(binary->row.path), binary);
    vec_each (item, &part->rows) {
        struct summed_row *row = *item;
        if (!sums->rule.keeps_rows)
            match_row(sums, &matcher, row->cells);
        row->identity = identity_of(sums, row->cells);
        struct summed_row *sum = add_row(sums, *row, row->cells, sums->is_key.data);
        sum->stores += sum->last_store != sums->shapes;
        sum->last_store = sums->shapes;
    }
    map_free(&matcher.by_path);
    alloc_free(matcher.numbers);
    vec_free(&matcher.name);
}

bool row_sums_add(void *total, void *more, struct error *error)
{
    struct row_sums *sums = total, *part = more;
    if (!sums->shapes++) {
        sums->rule = part->rule;
        for (size_t i = 0; i < part->columns.count; i++)
            add_column(sums, part->columns.data[i], part->is_key.data[i]);
    }
    if (sums->columns.count != part->columns.count)
        return fail(error, "its rows have other columns than those of the stores before it");
    add_rows(sums, part);
    return true;
}

static int highest_first(const void *left, const void *right, void *column)
{
    const struct summed_row *a = *(struct summed_row *const *)left,
                            *b = *(struct summed_row *const *)right;
    size_t at = *(size_t *)column;
    int order = at == SIZE_MAX ? ORDER_OF(b->rows, a->rows)
                               : ORDER_OF(real_of(b->cells[at]), real_of(a->cells[at]));
    return order ? order : ORDER_OF(a->place, b->place);
}

bool row_sums_give(struct inquiry *inquiry, void *total, struct error *error)
{
    (void)error;
    struct row_sums *sums = total;
    const struct sum_rule *rule = &sums->rule;
    size_t own = sums->columns.count, order = SIZE_MAX;
    for (size_t i = 0; rule->order && i < own; i++)
        order = strcmp(sums->columns.data[i].key, rule->order) == 0 ? i : order;
    if (rule->order && sums->rows.count)
        qsort_r(sums->rows.data, sums->rows.count, sizeof *sums->rows.data, highest_first, &order);
    if (rule->counted_as)
        add_column(sums, (struct column){rule->counted_as, COLUMN_INTEGER, IN_ALL}, false);
    if (rule->keys && !rule->keeps_rows)
        add_column(sums, (struct column){"stores", COLUMN_INTEGER, IN_ALL}, false);
    answer_begin(inquiry, &(struct shape){sums->columns.data, sums->columns.count, false});
    uint64_t most = MIN_OF(option_number(inquiry, "count", UNKNOWN),
                           rule->limit ? option_number(inquiry, rule->limit, UNKNOWN) : UNKNOWN);
    struct cell *cells = alloc_zeroed(own + 2, sizeof *cells);
    for (size_t i = 0; i < MIN_OF(sums->rows.count, most); i++) {
        const struct summed_row *row = sums->rows.data[i];
        memcpy(cells, row->cells, own * sizeof *cells);
        cells[own] = cell_number(row->rows);
        cells[own + !!rule->counted_as] = cell_number(row->stores);
        answer_row(inquiry, cells, sums->columns.count);
    }
    alloc_free(cells);
    if (rule->notice)
        answer_notice(inquiry, "%s", rule->notice);
    return true;
}

void row_sums_release(void *total)
{
    struct row_sums *sums = total;
    vec_free(&sums->columns);
    vec_free(&sums->rows);
    vec_free(&sums->is_key);
    vec_free(&sums->identity);
    map_free(&sums->by_identity);
    arena_free(&sums->memory);
    binaries_release(&sums->binaries);
}
