#include "cli/view/answer.h"

#include "cli/command.h"
#include "query/adapters/sql/statements.h"
#include "query/questions/questions.h"
#include "store/base/recovery.h"
#include "store/confine.h"
#include "store/notes.h"

enum { MAX_ANSWER_BYTES = 32 << 20 };
#define MAX_JAVASCRIPT_INTEGER ((INT64_C(1) << 53) - 1)

struct answer {
    const struct viewed *viewed;
    struct inquiry inquiry;
    struct buffer json, notices;
    uint64_t rows_left;
    bool truncated;
    struct error error;
};

static void append_item(struct buffer *json, const char *text)
{
    append_json_separator(json);
    escape_json(json, text);
}

/* Such a number is given as text. */
static bool is_too_large(struct cell cell)
{
    if (cell.kind == CELL_SIGNED || cell.kind == CELL_DURATION_CHANGE)
        return cell.number + MAX_JAVASCRIPT_INTEGER > 2 * (uint64_t)MAX_JAVASCRIPT_INTEGER;
    return cell_type(cell) == COLUMN_INTEGER && cell.kind != CELL_ADDRESS &&
           cell.number > MAX_JAVASCRIPT_INTEGER;
}

static void see_shape(void *context, const struct shape *shape)
{
    (void)context, (void)shape;
}

static bool see_row(void *context, struct row row)
{
    struct answer *answer = context;
    struct buffer *json = &answer->json;
    if ((answer->truncated = !answer->rows_left-- || json->count > MAX_ANSWER_BYTES))
        return false;
    append_json_separator(json);
    vec_push(json, '{');
    for (size_t i = 0; i < row.shape->count; i++) {
        if (row.shape->columns[i].use == IN_TABLE || row.cells[i].kind == CELL_ABSENT)
            continue;
        const char *quote = is_too_large(row.cells[i]) ? "\"" : "";
        append_item(json, row.shape->columns[i].key);
        vec_push(json, ':');
        append_text(json, quote);
        cell_write_json(json, &row.cells[i]);
        append_text(json, quote);
    }
    vec_push(json, '}');
    return true;
}

static void see_notice(void *context, const char *text)
{
    append_item(&((struct answer *)context)->notices, text);
}

/* Such a question is asked of the base, with the viewed store as the new run. */
static bool compares(const struct inquiry *inquiry)
{
    return options_find(&inquiry->options, "new");
}

static const char *first_store(const struct answer *answer)
{
    return compares(&answer->inquiry) ? answer->viewed->base : answer->viewed->store;
}

static void append_operand(struct buffer *json, const struct option_value *option)
{
    if (is_operand(option->spec) && option->texts.count)
        append_item(json, *option->texts.data);
}

static void append_flags(struct buffer *json, const struct option_value *option)
{
    for (size_t i = 0; !is_operand(option->spec) && i < option->texts.count; i++) {
        char *flag = text_format("--%s", option->spec->name);
        append_item(json, flag);
        alloc_free(flag);
        if (option->spec->type != OPTION_FLAG)
            append_item(json, option->texts.data[i]);
    }
}

/* The words of the command that gives the same answer. */
static void append_command(struct answer *answer)
{
    const struct options *options = &answer->inquiry.options;
    struct buffer *json = &answer->json;
    bool has_dash = false;
    append_item(json, "tracedb");
    append_item(json, answer->inquiry.question->name);
    if (answer->inquiry.question != &note_command)
        append_item(json, first_store(answer));
    vec_each (option, &options->values)
        has_dash |= is_operand(option->spec) && option->texts.count && **option->texts.data == '-';
    vec_each (option, &options->values)
        if (!has_dash)
            append_operand(json, option);
    vec_each (option, &options->values)
        append_flags(json, option);
    if (answer->viewed->source && options_find(options, "source")) {
        append_item(json, "--source");
        append_item(json, answer->viewed->source);
    }
    if (!has_dash)
        return;
    append_item(json, "--");
    vec_each (option, &options->values)
        append_operand(json, option);
}

static const struct question *question_asked(const struct asked *asked)
{
    for (const struct question *const *question = questions; *question; question++)
        if (!strcmp((*question)->name, asked->question))
            return *question;
    return !strcmp(asked->question, sql_question.name)                       ? &sql_question
           : !strcmp(asked->question, note_command.name) && asked->may_write ? &note_command
                                                                             : NULL;
}

static bool set_option(struct answer *answer, const char *name, const char *value)
{
    struct options *options = &answer->inquiry.options;
    struct option_value *option = options_find(options, name);
    return option ? options_set(options, option, value, &answer->error)
                  : fail_usage(&answer->error, "%s has no argument '%s'",
                               answer->inquiry.question->name, name);
}

static bool set_argument(struct answer *answer, const struct asked_argument *argument)
{
    const struct option_value *option = options_find(&answer->inquiry.options, argument->name);
    if (!strcmp(argument->name, "max-rows"))
        return parse_count(argument->value, &answer->rows_left) ||
               fail_usage(&answer->error, "max-rows takes a whole number");
    if (option && is_path(option->spec))
        return fail_usage(&answer->error, "%s names a file, and only the store may be read here",
                          argument->name);
    return set_option(answer, argument->name, argument->value);
}

static bool open_store(struct answer *answer, const struct asked *asked)
{
    struct inquiry *inquiry = &answer->inquiry;
    if (inquiry->question == &note_command)
        return set_option(answer, "store", answer->viewed->store);
    if (compares(inquiry) && !answer->viewed->base)
        return fail_usage(&answer->error, "the viewer was started without --base");
    struct store *store = inquiry->store = store_open(first_store(answer), &answer->error);
    if (!store ||
        (!inquiry_reads_whole_file(inquiry) && !store_allow_new_notes(store, &answer->error)))
        return false;
    store->jobs = answer->viewed->jobs;
    store->progress.listener = asked->listener;
    progress_attend(&store->progress);
    if (compares(inquiry))
        return set_option(answer, "new", answer->viewed->store);
    store_confine(store, answer->viewed->source);
    return true;
}

static bool ask(struct answer *answer, const struct asked *asked)
{
    const struct question *question = question_asked(asked);
    if (!question)
        return fail_usage(&answer->error, "there is no question '%s'", asked->question);
    inquiry_start(&answer->inquiry, question);
    answer->inquiry.reader = (struct answer_reader){answer, false, see_shape, see_row, see_notice};
    vec_each (argument, &asked->arguments)
        if (!set_argument(answer, argument))
            return false;
    append_text(&answer->json, "{\"rows\":[");
    if (!open_store(answer, asked) || !inquiry_run(&answer->inquiry, &answer->error))
        return false;
    append_format(&answer->json, "],\"notices\":[%s],\"truncated\":%s,\"command\":[",
                  buffer_string(&answer->notices), answer->truncated ? "true" : "false");
    append_command(answer);
    append_text(&answer->json, "]}");
    return true;
}

static bool ask_in_pool(struct answer *answer, const struct asked *asked, struct pool *pool)
{
    ON_OUT_OF_MEMORY (pool) {
        struct store *store = answer->inquiry.store ? store_base(answer->inquiry.store) : NULL;
        if (store)
            database_reset(&store->database);
        pool_release(pool);
        *answer = (struct answer){.inquiry.store = store};
        return fail_for_memory(&answer->error);
    }
    return ask(answer, asked);
}

int answer_asked(const struct viewed *viewed, const struct asked *asked, struct buffer *json)
{
    if (!strcmp(asked->question, "viewed")) {
        struct cell row = cell_object(CELLS(keyed("store", cell_text(viewed->store)),
                                            keyed("base", cell_text(viewed->base))));
        append_text(json, "{\"rows\":[");
        cell_write_json(json, &row);
        append_text(json, "]}");
        return 0;
    }
    struct pool pool = {0};
    struct answer answer = {viewed, .rows_left = UNKNOWN};
    bool ok = ask_in_pool(&answer, asked, &pool);
    inquiry_release(&answer.inquiry);
    store_close(answer.inquiry.store);
    vec_free(&answer.notices);
    pool_forget(&pool);
    *json = answer.json;
    if (ok)
        return 0;
    json->count = 0;
    struct cell failure = cell_object(CELLS(keyed("error", cell_text(answer.error.message))));
    cell_write_json(json, &failure);
    return (int)answer.error.code;
}
