/* callers and callees. */
#include "query/analysis/neighbours.h"
#include "query/engine/inlining.h"
#include "query/questions/questions.h"
#include "query/questions/row_sums.h"

static const struct column columns[] = {
    {"share", COLUMN_REAL, IN_TABLE},
    {"calls", COLUMN_INTEGER, IN_ALL},
    {"total_instructions", COLUMN_INTEGER, IN_ALL},
    {"total_ns", COLUMN_INTEGER, IF_KNOWN},
    {"module", COLUMN_TEXT, IN_TABLE},
    {"function", COLUMN_TEXT, IN_ALL},
    {"module", COLUMN_TEXT, IN_DATA},
};

static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

static const struct option_spec options[] = {
    {"function", OPTION_TEXT, "FUNCTION", "the function", OPERAND},
    {"count", OPTION_COUNT, "N", "only the N costliest", 'n'},
    INLINE_OPTION("take inlined functions as callers and callees"),
    {0},
};

static bool give_all(struct inquiry *inquiry, const struct neighbours *list, struct error *error)
{
    uint64_t all = 0;
    vec_each (neighbour, list)
        all += neighbour->instructions;
    answer_begin(inquiry, shapes);
    for (size_t i = 0; i < MIN_OF(list->count, option_number(inquiry, "count", UNKNOWN)); i++) {
        const struct neighbour *neighbour = &list->data[i];
        struct function_name function;
        if (!function_name(inquiry->store, neighbour->function, &function, error))
            return false;
        ANSWER_ROW(inquiry, cell_share(neighbour->instructions, all), cell_number(neighbour->calls),
                   cell_number(neighbour->instructions), cell_duration(neighbour->ns),
                   cell_module(function.module), cell_function(function.name),
                   cell_text(function.module));
    }
    return true;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct function_set functions = {0};
    struct neighbours list = {0};
    bool ok =
        inquiry_find_functions(inquiry, option_text(inquiry, "function"), &functions, error) &&
        inquiry_show_inlined(inquiry, INLINE_BY_INSTRUCTION, error) &&
        answer_gaps(inquiry, &inquiry->range, error) &&
        range_neighbours(inquiry->store, &inquiry->range, &functions,
                         inquiry->question == &callers_question, &list, error) &&
        give_all(inquiry, &list, error);
    vec_free(&functions);
    vec_free(&list);
    return ok;
}

MERGING_BY_ROW_SUMS((struct sum_rule){" calls total_instructions total_ns function module ",
                                      .order = "total_instructions"});

const struct question callers_question = {
    .name = "callers",
    .table = "callers",
    .summary = "say who called a function, how often and at what cost",
    .description = "List the functions that called FUNCTION in the range, with the number of those "
                   "calls and what they cost, callees included.",
    .examples = "tracedb callers app.tracedb malloc",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .options = options,
    .run = run,
    .merging = &merging,
};

const struct question callees_question = {
    .name = "callees",
    .table = "callees",
    .summary = "say what a function called, how often and at what cost",
    .description = "List the functions that FUNCTION called in the range, with the number of those "
                   "calls and what they cost, their own callees included. A call through a PLT "
                   "stub is one call, of the function that it reached.",
    .examples = "tracedb callees app.tracedb handle_request",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .options = options,
    .run = run,
    .merging = &merging,
};
