#include "query/questions/functions_by.h"

#include <inttypes.h>
#include <strings.h>

#include "query/analysis/source_costs.h"
#include "query/engine/lookup.h"

static uint64_t cost_of(const struct source_cost *row, enum cost_order sort)
{
    uint64_t cost = sort == BY_SELF        ? row->instructions
                    : sort == BY_SELF_TIME ? row->ns
                    : sort == BY_KERNEL    ? row->waits.kernel_ns
                                           : row->waits.switched_out_ns;
    return cost == UNKNOWN ? 0 : cost;
}

static int compare_costs(const void *left, const void *right, void *sort)
{
    const struct source_cost *a = left, *b = right;
    int order =
        ORDER_OF(cost_of(b, *(enum cost_order *)sort), cost_of(a, *(enum cost_order *)sort));
    order = order ? order : strcmp(a->file ? a->file : a->module, b->file ? b->file : b->module);
    return order ? order : ORDER_OF(a->line, b->line);
}

bool rank_source_costs(struct inquiry *inquiry, const struct shape *shape, enum cost_order sort,
                       costs_finder *find_costs, struct error *error)
{
    enum cost_unit unit = (enum cost_unit)option_number(inquiry, "by", BY_MODULE);
    if (sort != BY_SELF && (unit != BY_MODULE || (sort != BY_SELF_TIME && sort < BY_KERNEL)))
        return fail_usage(
            error, "with %s, %s takes self, or for modules self-time, kernel or switched-out",
            OPTION_NAME(inquiry, "by"), OPTION_NAME(inquiry, "sort"));
    struct source_costs list = {0};
    bool ok = answer_gaps(inquiry, &inquiry->range, error) &&
              range_source_costs(inquiry->store, &inquiry->range, unit, find_costs, &list, error);
    if (list.count)
        qsort_r(list.data, list.count, sizeof *list.data, compare_costs, &sort);
    uint64_t whole = 0, count = MIN_OF(list.count, option_number(inquiry, "count", UNKNOWN));
    vec_each (row, &list)
        whole += cost_of(row, sort);
    if (ok)
        answer_begin(inquiry, shape);
    struct buffer source = {0};
    for (size_t i = 0; ok && !inquiry->stopped && i < count; i++) {
        const struct source_cost *row = &list.data[i];
        struct function_name function;
        if (!(ok = function_name(inquiry->store, row->function, &function, error)))
            break;
        source.count = 0;
        append_text(&source, unit == BY_MODULE ? row->module
                             : !row->file      ? "(no lines)"
                             : unit == BY_LINE ? path_base(row->file)
                                               : row->file);
        if (row->line != UNKNOWN)
            append_format(&source, ":%" PRIu64, row->line);
        struct wait_cells split = split_duration(row->ns, row->waits);
        ANSWER_ROW(inquiry, cell_share(cost_of(row, sort), whole), cell_number(row->instructions),
                   cell_duration(row->ns), WAIT_CELLS(split), cell_number(row->runs),
                   cell_module(row->module), cell_text(buffer_string(&source)),
                   cell_function(function.name), cell_text(row->module), cell_text(row->file),
                   cell_number(row->line));
    }
    vec_free(&source);
    vec_free(&list);
    return ok;
}
