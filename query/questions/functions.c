#include <stddef.h>

#include "query/analysis/costs.h"
#include "query/analysis/inline_costs.h"
#include "query/engine/inlining.h"
#include "query/engine/lookup.h"
#include "query/engine/question.h"
#include "query/questions/functions_by.h"
#include "query/questions/row_sums.h"

// clang-format off
#define COSTS_COLUMNS \
    {"share", COLUMN_REAL, IN_TABLE}, {"self_instructions", COLUMN_INTEGER, IN_ALL}, \
    {"total_instructions", COLUMN_INTEGER, IN_ALL}, {"self_ns", COLUMN_INTEGER, IF_KNOWN}, \
    {"total_ns", COLUMN_INTEGER, IF_KNOWN}, {"entries", COLUMN_INTEGER, IN_ALL}
#define NAME_COLUMNS \
    {"module", COLUMN_TEXT, IN_TABLE}, {"function", COLUMN_TEXT, IN_ALL}, \
    {"module", COLUMN_TEXT, IN_DATA}
// clang-format on

static const struct column columns[] = {COSTS_COLUMNS, NAME_COLUMNS};
static const struct column inline_columns[] = {
    {"inlined", COLUMN_BOOL, IN_ALL}, COSTS_COLUMNS, NAME_COLUMNS};
static const struct column source_columns[] = {SOURCE_COST_COLUMNS};

static const struct shape shapes[] = {
    SHAPE_OF(columns), SHAPE_OF(inline_columns), SHAPE_OF(source_columns), {0}};

/* In the order of --sort's choices. */
static const size_t sort_keys[] = {
    offsetof(struct costs, self_instructions), offsetof(struct costs, total_instructions),
    offsetof(struct costs, self_ns),           offsetof(struct costs, total_ns),
    offsetof(struct costs, entries),
};

/* For each of those, the one that adds up to what its share is of. */
static const size_t wholes[] = {0, 0, 2, 2, 4};

static uint64_t cost_at(const struct function_costs *row, size_t offset)
{
    uint64_t cost;
    memcpy(&cost, (const char *)&row->costs + offset, sizeof cost);
    return cost == UNKNOWN ? 0 : cost;
}

static int compare_costs(const void *left, const void *right, void *offset)
{
    const struct function_costs *a = left, *b = right;
    int order = ORDER_OF(cost_at(b, *(size_t *)offset), cost_at(a, *(size_t *)offset));
    return order ? order : ORDER_OF(a->function, b->function);
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    size_t key = sort_keys[option_number(inquiry, "sort", 0)];
    if (!inquiry->store->clock.mult &&
        (key == offsetof(struct costs, self_ns) || key == offsetof(struct costs, total_ns)))
        return fail(error, "the trace has no times in seconds; use %s self or total",
                    OPTION_NAME(inquiry, "sort"));
    if (option_given(inquiry, "by"))
        return rank_source_costs(inquiry, &shapes[2], error);
    bool with_inlined = option_given(inquiry, "inline"), has_inlined = false;
    struct cost_list list;
    if (!answer_gaps(inquiry, &inquiry->range, error) ||
        !(with_inlined ? range_costs_with_inlined : range_costs)(inquiry->store, &inquiry->range,
                                                                 &list, error))
        return false;
    if (list.count)
        qsort_r(list.data, list.count, sizeof *list.data, compare_costs, &key);
    uint64_t count = option_number(inquiry, "count", UNKNOWN), whole = 0;
    vec_each (row, &list) {
        whole += cost_at(row, sort_keys[wholes[option_number(inquiry, "sort", 0)]]);
        has_inlined |= function_is_inlined(row->function);
    }
    if (with_inlined && !has_inlined)
        answer_notice(inquiry, NO_INLINED_CODE);

    answer_begin(inquiry, &shapes[with_inlined]);
    bool ok = true;
    for (size_t i = 0; ok && !inquiry->stopped && i < MIN_OF(list.count, count); i++) {
        const struct costs *costs = &list.data[i].costs;
        struct function_name function;
        if (!(ok = function_name(inquiry->store, list.data[i].function, &function, error)))
            break;
        const struct cell cells[] = {cell_bool(function_is_inlined(list.data[i].function)),
                                     cell_share(cost_at(&list.data[i], key), whole),
                                     cell_number(costs->self_instructions),
                                     cell_number(costs->total_instructions),
                                     cell_duration(costs->self_ns),
                                     cell_duration(costs->total_ns),
                                     cell_number(costs->entries),
                                     cell_module(function.module),
                                     cell_function(function.name),
                                     cell_text(function.module)};
        answer_row(inquiry, cells + !with_inlined, shapes[with_inlined].count);
    }
    vec_free(&list);
    return ok;
}

static const char *const sort_names[] = {"self_instructions", "total_instructions", "self_ns",
                                         "total_ns", "entries"};

MERGING_BY_ROW_SUMS((struct sum_rule){" inlined self_instructions total_instructions self_ns "
                                      "total_ns runs entries function module file =line ",
                                      .order = sort_names[option_number(inquiry, "sort", 0)]});

const struct question functions_question = {
    .name = "functions",
    .table = "profile",
    .summary = "rank the functions by cost",
    .description = "List each function of a range with its exact costs, the highest first. Self "
                   "counts the function's own instructions, and total all that ran while it was on "
                   "the stack, once however deep it recursed.\n"
                   "With --inline, an inlined function's self time is an estimate: its share, by "
                   "instructions, of the functions that it is in.",
    .examples = "tracedb functions app.tracedb --count 20\n"
                "tracedb functions app.tracedb --from 16.84s --to 16.85s --sort total",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"count", OPTION_COUNT, "N", "only the first N functions", 'n'},
            {"sort", OPTION_CHOICE, "self|total|self-time|total-time|entries",
             "the cost to rank by (default: self, in instructions)", 0},
            INLINE_OPTION("rank inlined functions too, apart from those that they are in"),
            {"by", OPTION_CHOICE, "module|file|line",
             "rank binaries, source files or lines instead", 0},
            {0},
        },
    .run = run,
    .merging = &merging,
};
