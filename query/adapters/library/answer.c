/* Any question, through one call. */
#include "query/adapters/library/answer.h"

#include "query/adapters/library/store.h"
#include "query/adapters/sql/statements.h"
#include "query/questions/questions.h"

_Static_assert((int)TRACEDB_JSON == COLUMN_JSON && (int)TRACEDB_NULL == COLUMN_ANY,
               "public and internal enums have the same numbers");

struct tracedb_answer {
    struct pool pool;
    struct rows rows;
    struct store *store;
    bool owns_store, lost;
    struct buffer text;
    tracedb_value value;
};

const struct question *question_at(size_t number)
{
    size_t at = 0;
    while (at < number && questions[at])
        at++;
    return at < number ? NULL : questions[at] ? questions[at] : &sql_question;
}

const char *tracedb_question(size_t number)
{
    return question_at(number) ? question_at(number)->name : NULL;
}

struct rows *answer_rows(tracedb_answer *answer)
{
    return &answer->rows;
}

static tracedb_status recover_answer(tracedb_answer *answer)
{
    rows_abandon(&answer->rows);
    recover(answer->store, &answer->pool);
    *answer =
        (tracedb_answer){.store = answer->store, .owns_store = answer->owns_store, .lost = true};
    return TRACEDB_ERROR;
}

static bool set_argument(struct inquiry *inquiry, const char *argument)
{
    size_t length = strcspn(argument, "=");
    char *name = text_format("%.*s", (int)length, argument);
    struct option_value *option = options_find(&inquiry->options, name);
    bool ok =
        option ? (argument[length] || option->spec->type == OPTION_FLAG ||
                  fail_usage(&last_error, "%s needs a value", name))
               : fail_usage(&last_error, "%s has no argument '%s'", inquiry->question->name, name);
    alloc_free(name);
    return ok && options_set(&inquiry->options, option, argument + length + !!argument[length],
                             &last_error);
}

/* The caller's store has let go of its lock, so that others can add notes. */
static bool open_again(tracedb_answer *answer)
{
    struct store *own = store_open(answer->store->database.path, &last_error);
    if (!own)
        return false;
    own->jobs = answer->store->jobs;
    own->progress.listener = answer->store->progress.listener;
    answer->store = own;
    return answer->owns_store = true;
}

static bool prepare(tracedb_answer *answer, const struct question *question,
                    const char *const *arguments)
{
    struct inquiry *inquiry = &answer->rows.inquiry;
    inquiry_start(inquiry, question);
    for (; arguments && *arguments; arguments++)
        if (!set_argument(inquiry, *arguments))
            return false;
    if (!inquiry_check(inquiry, &last_error) ||
        (inquiry_reads_whole_file(inquiry) && !open_again(answer)))
        return false;
    inquiry->store = answer->store;
    return true;
}

static tracedb_status start(tracedb_answer *answer, const struct question *question,
                            const char *const *arguments)
{
    ON_OUT_OF_MEMORY (&answer->pool)
        return recover_answer(answer);
    return prepare(answer, question, arguments) ? TRACEDB_OK : TRACEDB_ERROR;
}

tracedb_answer *tracedb_ask(tracedb_store *store, const char *question,
                            const char *const *arguments)
{
    const struct question *found;
    for (size_t i = 0; (found = question_at(i)) && strcmp(found->name, question) != 0;)
        i++;
    if (!found) {
        error_set(&last_error, ERROR_USAGE, "there is no question '%s'", question);
        return NULL;
    }
    tracedb_answer *answer = calloc(1, sizeof *answer);
    if (!answer) {
        (void)fail_for_memory(&last_error);
        return NULL;
    }
    answer->store = store->store;
    if (start(answer, found, arguments) == TRACEDB_OK)
        return answer;
    tracedb_answer_close(answer);
    return NULL;
}

tracedb_status tracedb_next_row(tracedb_answer *answer)
{
    ON_OUT_OF_MEMORY (&answer->pool)
        return recover_answer(answer);
    if (answer->lost)
        return recover_answer(answer);
    progress_attend(&answer->store->progress);
    int found = rows_next(&answer->rows, &last_error);
    return found < 0 ? TRACEDB_ERROR : found ? TRACEDB_OK : TRACEDB_END;
}

static const tracedb_value *value_of(tracedb_answer *answer, const char *key, struct cell cell)
{
    tracedb_value *value = &answer->value;
    *value = (tracedb_value){key, (tracedb_type)cell_type(cell), .number = TRACEDB_UNKNOWN};
    if (value->type == TRACEDB_REAL) {
        value->real = cell.real;
    } else if (value->type == TRACEDB_INTEGER || value->type == TRACEDB_BOOL) {
        value->number = cell.number;
        value->is_signed = cell.kind == CELL_SIGNED || cell.kind == CELL_DURATION_CHANGE;
    }
    if (value->type != TRACEDB_NULL) {
        answer->text.count = 0;
        cell_write_plain(&answer->text, &cell);
        value->text = buffer_string(&answer->text);
    }
    return value;
}

static tracedb_status find_value(tracedb_answer *answer, size_t column, const tracedb_value **value)
{
    struct row row = answer->rows.row;
    for (size_t i = 0; row.shape && i < row.shape->count; i++) {
        if (row.shape->columns[i].use != IN_TABLE && !column--) {
            *value =
                value_of(answer, row.shape->columns[i].key, row.cells ? row.cells[i] : cell_null());
            return TRACEDB_OK;
        }
    }
    return TRACEDB_END;
}

tracedb_status tracedb_get_value(tracedb_answer *answer, size_t column, const tracedb_value **value)
{
    ON_OUT_OF_MEMORY (&answer->pool)
        return recover_answer(answer);
    return answer->lost ? recover_answer(answer) : find_value(answer, column, value);
}

const char *tracedb_get_notice(const tracedb_answer *answer, size_t number)
{
    return number < answer->rows.notices.count ? answer->rows.notices.data[number] : NULL;
}

static tracedb_status end(tracedb_answer *answer)
{
    ON_OUT_OF_MEMORY (&answer->pool)
        return recover_answer(answer);
    progress_attend(&answer->store->progress);
    rows_close(&answer->rows);
    vec_free(&answer->text);
    return TRACEDB_OK;
}

void tracedb_answer_close(tracedb_answer *answer)
{
    if (!answer)
        return;
    end(answer);
    if (answer->owns_store)
        store_close(answer->store);
    pool_forget(&answer->pool);
    free(answer);
}
