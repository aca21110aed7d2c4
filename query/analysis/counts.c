#include "query/analysis/counts.h"

#include "store/counts/range.h"

static bool add_block(struct store *store, const struct count *count, struct block_counts *list,
                      struct error *error)
{
    struct count_key key = count->key;
    struct block_count item = {
        store_block(store, (uint32_t)key.owner, key.place, (uint8_t)(key.detail >> 16), error),
        (uint32_t)key.owner,
        (uint8_t)(key.detail >> 8),
        (uint8_t)key.detail,
        count->values[BLOCK_RUNS],
        {count->values[BLOCK_NOT_TAKEN], count->values[BLOCK_TAKEN]}};
    if (!item.block)
        return false;
    vec_push(list, item);
    return (item.first < item.end && item.end <= item.block->count) ||
           store_damaged(store, error, "running_counts has instructions that its blocks lack");
}

bool range_block_counts(struct store *store, const struct range *range, struct block_counts *list,
                        struct error *error)
{
    struct count_list counts = {0};
    bool ok = store_range_counts(store, range, COUNT_BLOCKS, &counts, error);
    vec_each (count, &counts)
        ok = ok && add_block(store, count, list, error);
    vec_free(&counts);
    if (!ok)
        vec_free(list);
    return ok;
}

bool range_jump_counts(struct store *store, const struct range *range, struct jump_counts *list,
                       struct error *error)
{
    struct count_list counts = {0};
    bool ok = store_range_counts(store, range, COUNT_JUMPS, &counts, error);
    for (size_t i = 0; ok && i < counts.count; i++) {
        struct count_key key = counts.data[i].key;
        uint32_t module = (uint32_t)(key.owner >> 32);
        const struct block *block =
            store_block(store, module, key.place >> 3, key.place & 7, error);
        vec_push(list, (struct jump_count){block, module, (uint32_t)key.owner, key.detail,
                                           counts.data[i].values[0]});
        ok = block;
    }
    vec_free(&counts);
    if (!ok)
        vec_free(list);
    return ok;
}
