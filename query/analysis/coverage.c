#include "query/analysis/coverage.h"

#include "query/analysis/costs.h"
#include "query/analysis/counts.h"

static bool add_instructions(struct store *store, const struct block_count *count,
                             bool even_without_line, struct coverage *coverage, struct error *error)
{
    const struct block *block = count->block;
    const struct block_detail *detail = store_block_detail(store, count->module, block, error);
    if (!detail)
        return false;
    uint64_t offset = block->offset;
    for (unsigned i = 0; i < count->end; offset += detail->sizes[i++]) {
        const struct source_location *location = detail->locations ? detail->locations[i] : NULL;
        if (i < count->first || !(location || even_without_line))
            continue;
        bool branches = block->conditional && i + 1 == block->count;
        vec_push(coverage, (struct covered_instruction){
                               offset, block->function, location, .runs = count->runs,
                               .outcomes = {branches ? count->outcomes[0] : 0,
                                            branches ? count->outcomes[1] : 0},
                               .module = count->module, .conditional = branches});
    }
    return true;
}

static void add_counts(struct covered_instruction *sum, const struct covered_instruction *more)
{
    sum->entries += more->entries;
    sum->runs += more->runs;
    sum->outcomes[0] += more->outcomes[0];
    sum->outcomes[1] += more->outcomes[1];
}

static int compare_offsets(const void *left, const void *right)
{
    const struct covered_instruction *a = left, *b = right;
    return ORDER_OF(a->offset, b->offset);
}

static int compare_places(const void *left, const void *right)
{
    const struct covered_instruction *a = left, *b = right;
    return a->module != b->module ? ORDER_OF(a->module, b->module) : ORDER_OF(a->offset, b->offset);
}

/* Blocks overlap, so an instruction can be in several. */
static void merge_instructions(struct coverage *coverage)
{
    vec_sort(coverage, compare_places);
    size_t kept = 0;
    vec_each (instruction, coverage) {
        if (!kept || compare_places(&coverage->data[kept - 1], instruction) != 0) {
            coverage->data[kept++] = *instruction;
            continue;
        }
        add_counts(&coverage->data[kept - 1], instruction);
    }
    coverage->count = kept;
}

/* A function's calls go to its entry, or if that did not run, to its first instruction that did. */
static bool add_entries(struct store *store, const struct range *range, struct coverage *coverage,
                        struct error *error)
{
    struct cost_list costs = {0};
    struct map starts = {0};
    const struct function_row *function = NULL;
    bool ok = range_costs(store, range, &costs, error);
    for (size_t i = 0; ok && i < coverage->count; i++) {
        struct covered_instruction *instruction = &coverage->data[i];
        if (!function || function->id != instruction->function)
            ok = (function = store_function(store, (uint32_t)instruction->function, error));
        if (ok && (instruction->offset == function->offset || !map_get(&starts, function->id)))
            map_put(&starts, function->id, instruction);
    }
    vec_each (item, &costs) {
        struct covered_instruction *start = map_get(&starts, item->function);
        if (!ok || !start || !item->costs.entries)
            continue;
        ok = (function = store_function(store, item->function, error));
        start->entries = item->costs.entries;
        start->starts = ok ? function->name : NULL;
    }
    map_free(&starts);
    vec_free(&costs);
    return ok;
}

static void join(struct coverage *coverage, const struct coverage *ran,
                 const struct id_list *binary_modules)
{
    size_t listed = coverage->count;
    vec_each (instruction, ran) {
        struct covered_instruction *same =
            listed && id_list_has(binary_modules, instruction->module)
                ? bsearch(instruction, coverage->data, listed, sizeof *same, compare_offsets)
                : NULL;
        if (same) {
            add_counts(same, instruction);
            same->starts = same->starts ? same->starts : instruction->starts;
        } else if (instruction->location) {
            vec_push(coverage, *instruction);
        }
    }
}

bool range_coverage(struct store *store, const struct range *range,
                    const struct id_list *binary_modules, struct coverage *coverage,
                    struct error *error)
{
    struct block_counts counts = {0};
    struct coverage ran = {0};
    bool ok = range_block_counts(store, range, &counts, error);
    vec_each (count, &counts)
        ok = ok && add_instructions(store, count, id_list_has(binary_modules, count->module), &ran,
                                    error);
    vec_free(&counts);
    merge_instructions(&ran);
    ok = ok && (!ran.count || add_entries(store, range, &ran, error));
    join(coverage, &ran, binary_modules);
    vec_free(&ran);
    return ok;
}
