#include "query/analysis/diff/functions.h"

#include "query/analysis/costs.h"
#include "query/analysis/inline_costs.h"

static void add_costs(struct costs *sum, struct costs more)
{
    bool untimed = sum->self_ns == UNKNOWN || more.self_ns == UNKNOWN;
    costs_add(sum, &more, 1);
    if (untimed)
        sum->self_ns = sum->total_ns = UNKNOWN;
}

static void add_parts(struct costs *whole, struct costs parts)
{
    struct costs before = *whole;
    add_costs(whole, parts);
    whole->entries = MAX_OF(before.entries, parts.entries);
    whole->total_instructions = MAX_OF(MAX_OF(before.total_instructions, parts.total_instructions),
                                       whole->self_instructions);
    whole->total_ns = MAX_OF(MAX_OF(before.total_ns, parts.total_ns), whole->self_ns);
}

bool function_changes_add(struct function_changes *changes, struct function_keys *keys,
                          enum run run, const struct range *range, bool with_inlined,
                          struct error *error)
{
    struct store *store = keys->stores[run];
    struct cost_list list = {0};
    struct map parts = {0};
    bool ok = with_inlined ? range_costs_with_inlined(store, range, range_costs, &list, error)
                           : range_costs(store, range, &list, error);
    for (size_t i = 0; ok && i < list.count; i++) {
        uint32_t key;
        const struct function_row *function = store_function(store, list.data[i].function, error);
        if (!(ok = function && function_key(keys, run, function->id, &key, error)))
            break;
        while (changes->count < keys->functions.count)
            vec_push(changes, (struct function_change){.key = (uint32_t)changes->count});
        struct costs *sum = &changes->data[key].of[run];
        if (strstr(function->name, ".part.") && !(sum = map_get(&parts, key)))
            map_put(&parts, key, sum = alloc_zeroed(1, sizeof *sum));
        add_costs(sum, list.data[i].costs);
        changes->data[key].symbols[run]++;
    }
    map_each (entry, &parts)
        add_parts(&changes->data[entry->key].of[run], *(struct costs *)entry->value);
    map_free_all(&parts);
    vec_free(&list);
    return ok;
}
