#include "query/engine/question.h"

#include <assert.h>

static const struct option_spec range_options[] = {
    {"thread", OPTION_TEXT, "THREAD", "only this thread: a tid, or a name such as cpu3", 0},
    {"from", OPTION_TEXT, "POSITION", "start here", 0},
    {"to", OPTION_TEXT, "POSITION", "end here, this instruction included", 0},
    {0},
};

const struct column gaps_column = {"gaps", COLUMN_INTEGER, IN_DATA};

enum column_type cell_type(struct cell cell)
{
    switch (cell.kind) {
    case CELL_NULL:
    case CELL_ABSENT:
        return COLUMN_ANY;
    case CELL_TEXT:
    case CELL_FUNCTION:
    case CELL_POSITION:
        return COLUMN_TEXT;
    case CELL_BOOL:
        return COLUMN_BOOL;
    case CELL_LIST:
    case CELL_OBJECT:
        return COLUMN_JSON;
    case CELL_REAL:
    case CELL_SHARE:
        return COLUMN_REAL;
    default:
        return COLUMN_INTEGER;
    }
}

struct cell row_cell(struct row row, const char *key)
{
    for (size_t i = 0; i < row.shape->count; i++)
        if (*row.shape->columns[i].key == *key && strcmp(row.shape->columns[i].key, key) == 0)
            return row.cells[i];
    return cell_null();
}

void inquiry_start(struct inquiry *inquiry, const struct question *question)
{
    *inquiry = (struct inquiry){.question = question};
    options_declare(&inquiry->options, question->options);
    options_declare(&inquiry->options, question->traits & TAKES_RANGE ? range_options : NULL);
}

static bool resolve_range(struct inquiry *inquiry, struct error *error)
{
    struct range_text text = option_range(inquiry);
    if (!range_resolve(inquiry->store, text, &inquiry->range, error))
        return false;
    uint64_t instructions = range_instructions(&inquiry->range);
    progress_expect(&inquiry->store->progress, instructions);
    /* Times count from the machine's boot, so a range easily misses the trace. */
    if (!instructions && (text.from || text.to))
        answer_notice(inquiry, "no instruction ran in the range; `tracedb threads` shows each "
                               "thread's instructions and times");
    return true;
}

bool inquiry_check(const struct inquiry *inquiry, struct error *error)
{
    const char *instead = inquiry->question->instead_of_operand;
    return options_check(&inquiry->options, instead && !option_given(inquiry, instead), error);
}

static bool check_paths(const struct inquiry *inquiry, struct error *error)
{
    if (!inquiry->store || !store_base(inquiry->store)->confined)
        return true;
    vec_each (option, &inquiry->options.values)
        if (is_path(option->spec) && option->texts.count)
            return fail_usage(error, "%s names a file, and only the store may be read here",
                              OPTION_NAME(inquiry, option->spec->name));
    return true;
}

static bool run_or_gather(struct inquiry *inquiry, void *total, struct error *error)
{
    struct store *store = inquiry->store;
    if (!inquiry_check(inquiry, error) || !check_paths(inquiry, error))
        return false;
    if (store && !(inquiry->question->traits & TAKES_RANGE))
        progress_expect(&store->progress, store_instructions(store));
    else if (store && !resolve_range(inquiry, error))
        return false;
    bool ok = total ? inquiry->question->merging->gather(inquiry, total, error)
                    : inquiry->question->run(inquiry, error);
    if (store) /* the question may have taken a view of it */
        inquiry->store = store;
    if (!ok)
        return false;
    if (store && (inquiry->uses_statements || option_given(inquiry, "inline")) &&
        store_lacks_statements(store_base(store)))
        answer_notice(inquiry, "this answer can be far off: " LACKS_STATEMENTS);
    if (inquiry->gaps.count) {
        struct buffer text = {0};
        append_gaps_notice(&text, &inquiry->gaps);
        answer_notice(inquiry, "%s; see `tracedb errors`", buffer_string(&text));
        vec_free(&text);
    }
    return true;
}

bool inquiry_run(struct inquiry *inquiry, struct error *error)
{
    return run_or_gather(inquiry, NULL, error);
}

bool inquiry_gather(struct inquiry *inquiry, void *total, struct error *error)
{
    return run_or_gather(inquiry, total, error);
}

void inquiry_release(struct inquiry *inquiry)
{
    options_release(&inquiry->options);
    vec_free(&inquiry->range);
    vec_free(&inquiry->columns);
    vec_free(&inquiry->cells);
    arena_free(&inquiry->keys);
}

static const struct option_value *given(const struct inquiry *inquiry, const char *name)
{
    const struct option_value *option = options_find(&inquiry->options, name);
    return option && option->texts.count ? option : NULL;
}

bool option_given(const struct inquiry *inquiry, const char *name)
{
    return given(inquiry, name);
}

const char *const *option_list(const struct inquiry *inquiry, const char *name)
{
    const struct option_value *option = given(inquiry, name);
    return option ? (const char *const *)option->texts.data : NULL;
}

const char *option_text(const struct inquiry *inquiry, const char *name)
{
    const char *const *texts = option_list(inquiry, name);
    return texts ? *texts : NULL;
}

uint64_t option_number(const struct inquiry *inquiry, const char *name, uint64_t otherwise)
{
    const struct option_value *option = given(inquiry, name);
    return option ? option->number : otherwise;
}

struct range_text option_range(const struct inquiry *inquiry)
{
    return (struct range_text){option_text(inquiry, "thread"), option_text(inquiry, "from"),
                               option_text(inquiry, "to")};
}

bool answer_gaps(struct inquiry *inquiry, const struct range *range, struct error *error)
{
    inquiry->counts_gaps = true;
    return range_gap_summary(inquiry->store, range, &inquiry->gaps, error);
}

void append_gaps_notice(struct buffer *out, const struct gap_summary *gaps)
{
    append_text(out, "this answer overlaps ");
    append_gap_summary(out, gaps);
    append_text(out, " and leaves out whatever ran there");
}

void answer_begin(struct inquiry *inquiry, const struct shape *shape)
{
    inquiry->columns.count = 0;
    arena_free(&inquiry->keys);
    for (size_t i = 0; i < shape->count; i++) {
        vec_push(&inquiry->columns, shape->columns[i]);
        vec_last(&inquiry->columns)->key = arena_text(&inquiry->keys, shape->columns[i].key);
    }
    if (inquiry->counts_gaps)
        vec_push(&inquiry->columns, gaps_column);
    inquiry->shape =
        (struct shape){inquiry->columns.data, inquiry->columns.count, shape->is_record};
    inquiry->reader.begin(inquiry->reader.context, &inquiry->shape);
}

bool answer_row(struct inquiry *inquiry, const struct cell *cells, size_t count)
{
    assert(count + inquiry->counts_gaps == inquiry->shape.count);
    if (inquiry->stopped)
        return false;
    if (inquiry->counts_gaps) {
        vec_reserve(&inquiry->cells, count + 1);
        inquiry->cells.data[count] = cell_number(inquiry->gaps.count);
        cells = memcpy(inquiry->cells.data, cells, count * sizeof *cells);
    }
    inquiry->stopped =
        !inquiry->reader.row(inquiry->reader.context, (struct row){&inquiry->shape, cells});
    return !inquiry->stopped;
}

void answer_notice(struct inquiry *inquiry, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    inquiry->reader.notice(inquiry->reader.context, text);
    alloc_free(text);
}
