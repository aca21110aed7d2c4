#include "query/analysis/instruction_counts.h"

static int compare_places(const void *left, const void *right)
{
    const struct instruction_count *a = left, *b = right;
    return a->module != b->module ? ORDER_OF(a->module, b->module) : ORDER_OF(a->offset, b->offset);
}

/* Blocks overlap, so an instruction can be in several. They come by their start, and so only the
 * last few instructions can be in the way. */
static void add(struct instruction_counts *list, struct instruction_count more)
{
    size_t place = list->count;
    while (place && compare_places(&list->data[place - 1], &more) > 0)
        place--;
    if (place && compare_places(&list->data[place - 1], &more) == 0) {
        struct instruction_count *same = &list->data[place - 1];
        same->runs += more.runs;
        same->outcomes[0] += more.outcomes[0];
        same->outcomes[1] += more.outcomes[1];
        return;
    }
    vec_reserve(list, 1);
    memmove(list->data + place + 1, list->data + place, (list->count++ - place) * sizeof more);
    list->data[place] = more;
}

static bool add_block(struct store *store, const struct block_count *count,
                      struct instruction_counts *list, struct error *error)
{
    const struct block_detail *detail =
        store_block_detail(store, count->module, count->block, error);
    uint64_t offset = count->block->offset;
    for (unsigned i = 0; detail && i < count->end; offset += detail->sizes[i++]) {
        struct instruction_count one = {offset,
                                        count->block,
                                        detail,
                                        detail->locations ? detail->locations[i] : NULL,
                                        count->module,
                                        i,
                                        .runs = count->runs};
        if (is_conditional_branch(&one))
            memcpy(one.outcomes, count->outcomes, sizeof one.outcomes);
        if (i >= count->first)
            add(list, one);
    }
    return detail;
}

bool range_instruction_counts(struct store *store, const struct range *range,
                              const struct function_set *functions, struct instruction_counts *list,
                              struct error *error)
{
    struct block_counts counts = {0};
    bool ok = range_block_counts(store, range, &counts, error);
    vec_each (count, &counts)
        if (ok && (!functions || function_set_has(functions, count->block->function)))
            ok = add_block(store, count, list, error);
    vec_free(&counts);
    return ok;
}
