#include "store/verify.h"

#include "query/analysis/verify_summaries.h"
#include "query/engine/question.h"

static const struct column sound_columns[] = {
    {"ok", COLUMN_BOOL, IN_ALL},        {"finished", COLUMN_BOOL, IN_ALL},
    {"chunks", COLUMN_INTEGER, IN_ALL}, {"pages", COLUMN_INTEGER, IN_ALL},
    {"frames", COLUMN_INTEGER, IN_ALL}, {"functions", COLUMN_INTEGER, IN_ALL},
};

static const struct column problem_columns[] = {
    {"ok", COLUMN_BOOL, IN_DATA},
    {"part", COLUMN_TEXT, IN_ALL},
    {"problem", COLUMN_TEXT, IN_ALL},
};

static const struct shape shapes[] = {RECORD_OF(sound_columns), SHAPE_OF(problem_columns), {0}};

struct problem {
    const char *part, *text;
};

struct problems {
    vec(struct problem) all;
    struct arena texts;
};

static void keep_problem(void *context, const char *part, const char *text)
{
    struct problems *problems = context;
    vec_push(&problems->all, (struct problem){arena_text(&problems->texts, part),
                                              arena_text(&problems->texts, text)});
}

static bool give_problems(struct inquiry *inquiry, const struct problems *problems,
                          struct error *error)
{
    answer_begin(inquiry, &shapes[1]);
    vec_each (problem, &problems->all)
        ANSWER_ROW(inquiry, cell_bool(false), cell_text(problem->part), cell_text(problem->text));
    return store_damaged(inquiry->store, error, "%s (%s problem%s in all)",
                         problems->all.data->text, count_text(problems->all.count).text,
                         plural(problems->all.count));
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct problems problems = {0};
    struct verification result = {keep_problem, &problems,
                                  .check_costs =
                                      option_given(inquiry, "deep") ? verify_costs : NULL};
    if (result.check_costs && !inquiry->store->finished)
        return fail(error, "%s needs a finished store", OPTION_NAME(inquiry, "deep"));
    bool ok = verify_store(inquiry->store, &result, error) &&
              (!problems.all.count || give_problems(inquiry, &problems, error));
    if (ok) {
        answer_begin(inquiry, shapes);
        ANSWER_ROW(inquiry, cell_bool(true), cell_bool(inquiry->store->finished),
                   cell_number(result.chunks), cell_number(result.pages),
                   cell_number(result.frames), cell_number(result.functions));
    }
    vec_free(&problems.all);
    arena_free(&problems.texts);
    return ok;
}

static bool reads_whole_file(const struct inquiry *inquiry)
{
    (void)inquiry;
    return true;
}

const struct question verify_question = {
    .name = "verify",
    .table = "verification",
    .summary = "check a store for damage",
    .description = "Check the file, replay every chunk, and compare every table with the digest "
                   "that it got when the store was finished. Damage is listed, and the exit status "
                   "is then 1; the other chunks can still be queried.",
    .examples = "tracedb verify app.tracedb",
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"deep", OPTION_FLAG, NULL, "also recompute the summaries and counts by replay", 0},
            {0},
        },
    .reads_whole_file = reads_whole_file,
    .run = run,
};
