#include "query/analysis/source_costs.h"

#include "query/analysis/costs.h"
#include "query/analysis/instruction_counts.h"

struct adder {
    struct source_costs *list;
    struct map places; /* to 1 + the row's number */
};

static struct source_cost *row_for(struct adder *adder, uint64_t key, struct source_cost empty)
{
    size_t number = map_get_number(&adder->places, key);
    if (!number) {
        vec_push(adder->list, empty);
        number = adder->list->count;
        map_put_number(&adder->places, key, number);
    }
    return &adder->list->data[number - 1];
}

static bool add_modules(struct store *store, const struct range *range, costs_finder *find_costs,
                        struct adder *adder, struct error *error)
{
    struct cost_list costs = {0};
    bool ok = find_costs(store, range, &costs, error);
    vec_each (item, &costs) {
        struct function_name name;
        if (!ok || !(ok = function_name(store, item->function, &name, error)))
            break;
        struct source_cost *row = row_for(
            adder, text_key(name.module),
            (struct source_cost){name.module, .line = UNKNOWN, .ns = UNKNOWN, .runs = UNKNOWN});
        row->instructions += item->costs.self_instructions;
        if (item->costs.self_ns == UNKNOWN)
            continue;
        row->ns = (row->ns == UNKNOWN ? 0 : row->ns) + item->costs.self_ns;
        if (row->waits.kernel_ns == UNKNOWN || item->costs.waits.kernel_ns == UNKNOWN)
            row->waits = UNKNOWN_WAITS;
        else
            waits_add(&row->waits, item->costs.waits);
    }
    vec_free(&costs);
    return ok;
}

static bool add_instructions(struct store *store, const struct range *range, enum cost_unit unit,
                             struct adder *adder, struct error *error)
{
    struct instruction_counts counts = {0};
    bool ok = range_instruction_counts(store, range, NULL, &counts, error);
    const char *module = NULL, *named = NULL;
    uint64_t name_key = 0;
    vec_each (count, &counts) {
        if (!ok || ((count == counts.data || count[-1].module != count->module) &&
                    !(ok = (module = store_module_path(store, count->module, error)))))
            break;
        const char *file = location_file(count->location), *name = file ? file : module;
        uint64_t line = unit == BY_LINE ? location_line(count->location) : UNKNOWN;
        name_key = name == named ? name_key : text_key(name);
        named = name;
        struct source_cost *row =
            row_for(adder, name_key + line,
                    (struct source_cost){module, file, line, .ns = UNKNOWN,
                                         .runs = line == UNKNOWN ? UNKNOWN : 0});
        row->instructions += count->runs;
        if (count->runs > row->runs) {
            row->runs = count->runs;
            row->function = count->block->function;
        }
    }
    vec_free(&counts);
    return ok;
}

bool range_source_costs(struct store *store, const struct range *range, enum cost_unit unit,
                        costs_finder *find_costs, struct source_costs *list, struct error *error)
{
    struct adder adder = {.list = list};
    bool ok = unit == BY_MODULE ? add_modules(store, range, find_costs, &adder, error)
                                : add_instructions(store, range, unit, &adder, error);
    map_free(&adder.places);
    return ok;
}
