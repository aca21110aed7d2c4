#include <stddef.h>

#include "cli/command.h"
#include "query/analysis/costs.h"
#include "query/engine/lookup.h"

/* In the order of --sort's choices. */
static const size_t sort_keys[] = {
    offsetof(struct costs, self_instructions), offsetof(struct costs, total_instructions),
    offsetof(struct costs, self_ns),           offsetof(struct costs, total_ns),
    offsetof(struct costs, entries),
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

static bool run(struct invocation *invocation, struct error *error)
{
    static const struct column columns[] = {
        {"share", IN_TABLE},   {"self_instructions", IN_ALL}, {"total_instructions", IN_ALL},
        {"self_ns", IF_KNOWN}, {"total_ns", IF_KNOWN},        {"entries", IN_ALL},
        {"module", IN_TABLE},  {"function", IN_ALL},          {"module", IN_DATA},
    };
    size_t key = sort_keys[option_number(invocation, "sort", 0)];
    if (!invocation->store->clock.mult &&
        (key == offsetof(struct costs, self_ns) || key == offsetof(struct costs, total_ns)))
        return fail(error, "the trace has no times in seconds; use --sort self or --sort total");
    struct cost_list list;
    if (!declare_gaps(invocation, &invocation->range, error) ||
        !range_costs(invocation->store, &invocation->range, &list, error))
        return false;
    if (list.count)
        qsort_r(list.data, list.count, sizeof *list.data, compare_costs, &key);
    uint64_t instructions = 0, count = option_number(invocation, "count", UNKNOWN);
    vec_each (span, &invocation->range)
        instructions += span->end - span->first;

    OUTPUT_COLUMNS(invocation->output, columns);
    bool ok = true;
    for (size_t i = 0; ok && i < MIN_OF(list.count, count); i++) {
        const struct costs *costs = &list.data[i].costs;
        struct function_name function;
        ok = function_name(invocation->store, list.data[i].function, &function, error);
        if (ok)
            OUTPUT_ROW(invocation->output, cell_share(costs->self_instructions, instructions),
                       cell_number(costs->self_instructions),
                       cell_number(costs->total_instructions), cell_duration(costs->self_ns),
                       cell_duration(costs->total_ns), cell_number(costs->entries),
                       cell_module(function.module), cell_text(function.name),
                       cell_text(function.module));
    }
    vec_free(&list);
    return ok;
}

const struct command functions_command = {
    .name = "functions",
    .operands = "STORE",
    .summary = "rank the functions by cost",
    .description = "List each function of a range with its exact costs, the highest first. Self "
                   "counts the function's own instructions, and total all that ran while it was on "
                   "the stack, once however deep it recursed.",
    .examples = "tracedb functions app.tracedb --count 20\n"
                "tracedb functions app.tracedb --from 16.84s --to 16.85s --sort total",
    .traits = READS_STORE | TAKES_RANGE | PRINTS_ROWS,
    .options =
        (const struct option_spec[]){
            {"count", OPTION_COUNT, "N", "only the first N functions", 'n'},
            {"sort", OPTION_CHOICE, "self|total|self-time|total-time|entries",
             "the cost to rank by (default: self, in instructions)", 0},
            {0},
        },
    .run = run,
};
