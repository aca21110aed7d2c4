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
    {"total_ns", COLUMN_INTEGER, IF_KNOWN}, WAIT_COLUMNS, {"entries", COLUMN_INTEGER, IN_ALL}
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

static const struct ranking {
    const char *key;
    size_t offset;
    enum cost_order whole; /* adds up to what its share is of */
    bool is_time;
} rankings[] = {
    [BY_SELF] = {"self_instructions", offsetof(struct costs, self_instructions), BY_SELF, false},
    [BY_TOTAL] = {"total_instructions", offsetof(struct costs, total_instructions), BY_SELF, false},
    [BY_SELF_TIME] = {"self_ns", offsetof(struct costs, self_ns), BY_SELF_TIME, true},
    [BY_TOTAL_TIME] = {"total_ns", offsetof(struct costs, total_ns), BY_SELF_TIME, true},
    [BY_ENTRIES] = {"entries", offsetof(struct costs, entries), BY_ENTRIES, false},
    [BY_KERNEL] = {"kernel_ns", offsetof(struct costs, waits.kernel_ns), BY_KERNEL, true},
    [BY_SWITCHED_OUT] = {"switched_out_ns", offsetof(struct costs, waits.switched_out_ns),
                         BY_SWITCHED_OUT, true},
};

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

/* Reading all names in order is faster than looking up a good part of them. */
static bool read_names_ahead(struct store *store, const struct cost_list *list, uint64_t count,
                             struct error *error)
{
    enum { NAMES_WORTH_A_LOOKUP = 3 };
    uint32_t last = 0;
    vec_each (row, list)
        if (!function_is_inlined(row->function))
            last = MAX_OF(last, row->function);
    struct function_list all = {0};
    bool ok = MIN_OF(list->count, count) * NAMES_WORTH_A_LOOKUP <= last ||
              store_list_functions(store, &all, error);
    vec_free(&all);
    return ok;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    enum cost_order sort = (enum cost_order)option_number(inquiry, "sort", BY_SELF);
    size_t key = rankings[sort].offset;
    costs_finder *find_costs =
        sort >= BY_KERNEL || option_given(inquiry, "waits") ? range_costs_with_waits : range_costs;
    if (!inquiry->store->clock.mult && rankings[sort].is_time)
        return fail(error, "the trace has no times in seconds; use %s self or total",
                    OPTION_NAME(inquiry, "sort"));
    if (option_given(inquiry, "by"))
        return rank_source_costs(inquiry, &shapes[2], sort, find_costs, error);
    bool with_inlined = option_given(inquiry, "inline"), has_inlined = false;
    struct cost_list list;
    if (!answer_gaps(inquiry, &inquiry->range, error) ||
        !(with_inlined
              ? range_costs_with_inlined(inquiry->store, &inquiry->range, find_costs, &list, error)
              : find_costs(inquiry->store, &inquiry->range, &list, error)))
        return false;
    if (list.count)
        qsort_r(list.data, list.count, sizeof *list.data, compare_costs, &key);
    uint64_t count = option_number(inquiry, "count", UNKNOWN), whole = 0;
    vec_each (row, &list) {
        whole += cost_at(row, rankings[rankings[sort].whole].offset);
        has_inlined |= function_is_inlined(row->function);
    }
    if (with_inlined && !has_inlined)
        answer_notice(inquiry, NO_INLINED_CODE);

    answer_begin(inquiry, &shapes[with_inlined]);
    bool ok = read_names_ahead(inquiry->store, &list, count, error);
    for (size_t i = 0; ok && !inquiry->stopped && i < MIN_OF(list.count, count); i++) {
        const struct costs *costs = &list.data[i].costs;
        struct function_name function;
        if (!(ok = function_name(inquiry->store, list.data[i].function, &function, error)))
            break;
        struct wait_cells split = split_duration(costs->self_ns, costs->waits);
        const struct cell cells[] = {cell_bool(function_is_inlined(list.data[i].function)),
                                     cell_share(cost_at(&list.data[i], key), whole),
                                     cell_number(costs->self_instructions),
                                     cell_number(costs->total_instructions),
                                     cell_duration(costs->self_ns),
                                     cell_duration(costs->total_ns),
                                     WAIT_CELLS(split),
                                     cell_number(costs->entries),
                                     cell_module(function.module),
                                     cell_function(function.name),
                                     cell_text(function.module)};
        answer_row(inquiry, cells + !with_inlined, shapes[with_inlined].count);
    }
    vec_free(&list);
    return ok;
}

#define WAIT_KEYS " running_ns kernel_ns switched_out_ns "

MERGING_BY_ROW_SUMS((struct sum_rule){
    " inlined self_instructions total_instructions self_ns total_ns" WAIT_KEYS
    "runs entries function module file =line ",
    .order = rankings[option_number(inquiry, "sort", BY_SELF)].key, .parts = WAIT_KEYS});

const struct question functions_question = {
    .name = "functions",
    .table = "profile",
    .summary = "rank the functions by cost",
    .description =
        "List each function of a range with its exact costs, the highest first. Self "
        "counts the function's own instructions, and total all that ran while it was on "
        "the stack, once however deep it recursed.\n"
        "Self time is split into running, kernel and switched out. A store of format 1 has that "
        "split only where it is replayed.\n"
        "With --inline, an inlined function's running time is an estimate: its share, by "
        "instructions, of the functions that it is in.",
    .examples = "tracedb functions app.tracedb --count 20\n"
                "tracedb functions app.tracedb --from 16.84s --to 16.85s --sort total",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"count", OPTION_COUNT, "N", "only the first N functions", 'n'},
            {"sort", OPTION_CHOICE, "self|total|self-time|total-time|entries|kernel|switched-out",
             "the cost to rank by (default: self, in instructions)", 0},
            INLINE_OPTION("rank inlined functions too, apart from those that they are in"),
            {"by", OPTION_CHOICE, "module|file|line",
             "rank binaries, source files or lines instead", 0},
            {"waits", OPTION_FLAG, NULL, "replay a store of format 1 to split the self time", 0},
            {0},
        },
    .run = run,
    .merging = &merging,
};
