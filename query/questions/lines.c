#include "query/analysis/stays.h"
#include "query/engine/source_text.h"
#include "query/questions/listing.h"
#include "store/lists.h"

static const struct column columns[] = {
    POSITION_COLUMNS,
    {"ns", COLUMN_INTEGER, IF_KNOWN},
    {"depth", COLUMN_INTEGER, IN_ALL},
    {"instructions", COLUMN_INTEGER, IN_ALL},
    {"function", COLUMN_TEXT, IN_ALL},
    {"module", COLUMN_TEXT, IN_ALL},
    {"inlined_function", COLUMN_TEXT, IN_ALL},
    {"file", COLUMN_TEXT, IN_ALL},
    {"line", COLUMN_INTEGER, IN_ALL},
    {"text", COLUMN_TEXT, IN_ALL},
    {"event", COLUMN_TEXT, IN_ALL},
};

static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

struct lister {
    struct inquiry *inquiry;
    struct source_text source;
    uint64_t left;
    bool holds_back, failed;
    vec(struct stay) held;
    uint64_t with_line, with_text;
    struct error *error;
};

static bool give_stay(struct lister *lister, const struct stay *stay)
{
    struct store *store = lister->inquiry->store;
    const char *file = location_file(stay->location), *text;
    uint64_t line = location_line(stay->location);
    struct function_name function;
    lister->failed = !function_name(store, stay->function, &function, lister->error) ||
                     !source_text_line(&lister->source, file, line, &text, lister->error);
    if (lister->failed)
        return false;
    lister->with_line += file != NULL;
    lister->with_text += text != NULL;
    bool ran = !stay->is_event;
    return ANSWER_ROW(lister->inquiry, POSITION_CELLS(stay->thread, stay->index),
                      cell_time(store_ns(store, stay->tsc)), only_if(ran, cell_number(stay->depth)),
                      only_if(ran, cell_number(stay->instructions)), cell_function(function.name),
                      cell_text(function.module),
                      cell_function(stay->location ? stay->location->inlined : NULL),
                      cell_text(file), cell_number(line), cell_text(text),
                      only_if(!ran, cell_text(event_name(stay->event))));
}

static bool see_stay(void *context, const struct stay *stay)
{
    struct lister *lister = context;
    if (lister->holds_back)
        vec_push(&lister->held, *stay);
    else if (!give_stay(lister, stay))
        return false;
    return stay->is_event || --lister->left;
}

static void see_file(void *context, const char *file)
{
    (void)file;
    *(bool *)context = true;
}

static bool list(struct lister *lister, struct error *error)
{
    enum { USUAL_STAY_INSTRUCTIONS = 8 };
    struct inquiry *inquiry = lister->inquiry;
    struct turns turns =
        listing_turns(inquiry, MIN_OF(lister->left, UINT32_MAX) * USUAL_STAY_INSTRUCTIONS);
    turns.with_stacks = true;
    turns.reverse |= lister->holds_back;
    struct turn *last = NULL;
    answer_begin(inquiry, shapes);
    bool ok =
        !lister->left || stays_list(&turns, (struct stay_reader){lister, see_stay}, &last, error);
    for (size_t i = lister->held.count; ok && i && give_stay(lister, &lister->held.data[i - 1]);)
        i--;
    if (ok && last && !lister->failed)
        notice_unlisted_threads(inquiry, &turns, last);
    turns_release(&turns);
    return ok && !lister->failed;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    bool last = option_given(inquiry, "last"), has_lines = false;
    if (last && (option_given(inquiry, "count") || option_given(inquiry, "reverse")))
        return fail_usage(error, "%s goes without %s and %s", OPTION_NAME(inquiry, "last"),
                          OPTION_NAME(inquiry, "count"), OPTION_NAME(inquiry, "reverse"));
    if (!store_each_source_file(inquiry->store, see_file, &has_lines, error))
        return false;
    if (!has_lines)
        return fail(error, "%s has no source lines; they come from debug information when indexing",
                    inquiry->store->database.path);
    struct lister lister = {inquiry,
                            .left = option_number(inquiry, last ? "last" : "count", UNKNOWN),
                            .holds_back = last, .error = error};
    bool ok =
        source_text_open(&lister.source, inquiry->store, option_text(inquiry, "source"), error) &&
        list(&lister, error);
    if (ok && lister.with_line && !lister.with_text)
        notice_missing_source(inquiry);
    source_text_release(&lister.source);
    vec_free(&lister.held);
    return ok;
}

const struct question lines_question = {
    .name = "lines",
    .table = "source_lines",
    .summary = "list what ran, line by line",
    .description = "List the source lines of a range as they ran, with their text, indented by the "
                   "depth of the call. A run of code without lines, such as a call into a library, "
                   "is one row. Gaps appear in between.",
    .examples = "tracedb lines app.tracedb --last 30\n"
                "tracedb lines app.tracedb --from 4711:250000 --count 100 --source ~/src/app",
    .traits = TAKES_RANGE,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"count", OPTION_COUNT, "N", "stop after N lines", 'n'},
            {"reverse", OPTION_FLAG, NULL, "start at the end of the range and go backward", 'r'},
            {"last", OPTION_COUNT, "N", "only the last N lines, in the order in which they ran", 0},
            {"interleave", OPTION_FLAG, NULL, "list all threads together, in order of time", 0},
            SOURCE_OPTION,
            {0},
        },
    .run = run,
};
