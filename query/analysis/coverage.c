#include "query/analysis/coverage.h"

#include "query/analysis/costs.h"
#include "query/analysis/counts.h"

static bool add_instructions(struct store *store, const struct block_count *count,
                             struct coverage *coverage, struct error *error)
{
    const struct block *block = count->block;
    const struct block_detail *detail = store_block_detail(store, count->module, block, error);
    if (!detail)
        return false;
    uint64_t offset = block->offset;
    for (unsigned i = 0; detail->locations && i < count->end; offset += detail->sizes[i++]) {
        if (i < count->first || !detail->locations[i])
            continue;
        bool branches = block->conditional && i + 1 == block->count;
        vec_push(coverage, (struct covered_instruction){count->module,
                                                        block->function,
                                                        offset,
                                                        detail->locations[i],
                                                        count->runs,
                                                        0,
                                                        {branches ? count->outcomes[0] : 0,
                                                         branches ? count->outcomes[1] : 0},
                                                        branches});
    }
    return true;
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
        struct covered_instruction *same = &coverage->data[kept - 1];
        same->runs += instruction->runs;
        same->outcomes[0] += instruction->outcomes[0];
        same->outcomes[1] += instruction->outcomes[1];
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
            ok = (function = store_function(store, instruction->function, error));
        if (ok && (instruction->offset == function->offset || !map_get(&starts, function->id)))
            map_put(&starts, function->id, instruction);
    }
    vec_each (item, &costs) {
        struct covered_instruction *start = map_get(&starts, item->function);
        if (start)
            start->entries = item->costs.entries;
    }
    map_free(&starts);
    vec_free(&costs);
    return ok;
}

bool range_coverage(struct store *store, const struct range *range, struct coverage *coverage,
                    struct error *error)
{
    struct block_counts counts = {0};
    bool ok = range_block_counts(store, range, &counts, error);
    vec_each (count, &counts)
        ok = ok && add_instructions(store, count, coverage, error);
    vec_free(&counts);
    merge_instructions(coverage);
    return ok && (!coverage->count || add_entries(store, range, coverage, error));
}
