#include "store/addresses.h"

enum { MAX_BLOCK_BYTES = MAX_BLOCK_INSTRUCTIONS * MAX_INSTRUCTION_BYTES };

static bool add_from_page(struct store *store, uint32_t module, uint64_t id, uint64_t offset,
                          uint64_t address, struct block_matches *matches, struct error *error)
{
    sqlite3_stmt *row =
        database_query(&store->database, error, "SELECT 1 FROM block_pages WHERE id = ?", "u", id);
    int found = database_step(&store->database, row, error);
    sqlite3_reset(row);
    if (found <= 0)
        return !found;
    const struct page *page = store_page(store, id, error);
    for (size_t i = 0; page && i < page->count; i++) {
        const struct block *block = &page->blocks[i];
        if (offset - block->offset < block->size)
            vec_push(matches, (struct placed_block){address - (offset - block->offset), block,
                                                    module, NULL});
    }
    return page;
}

struct region_list {
    struct region *data;
    size_t count, capacity;
};

static bool list_regions(struct store *store, uint64_t address, const struct thread_row *thread,
                         struct region_list *regions, struct error *error)
{
    /* Addresses are stored as signed integers, so SQL cannot judge a mapping that changes sign. */
    sqlite3_stmt *rows =
        database_query(&store->database, error,
                       "SELECT module_id, start, \"end\", \"offset\" FROM mappings WHERE "
                       "(start <= ?1 AND ?1 < \"end\") OR \"end\" < start ORDER BY pid IS NOT ?2",
                       "iu", (int64_t)address, thread ? thread->pid : UNKNOWN);
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0) {
        struct region region = {column_u64(rows, 1), column_u64(rows, 2), column_u64(rows, 3),
                                column_id(rows, 0)};
        if (address - region.start < region.end - region.start)
            vec_push(regions, region);
    }
    return !step;
}

bool blocks_at_address(struct store *store, uint64_t address, const struct thread_row *thread,
                       struct block_matches *matches, struct error *error)
{
    struct region_list regions = {0};
    bool ok = list_regions(store, address, thread, &regions, error);
    vec_each (region, &regions) {
        uint32_t module = region->module;
        uint64_t offset = address - region->start + region->offset;
        uint64_t page = page_id(module, offset);
        uint64_t earliest = page_id(module, offset - MIN_OF(offset, MAX_BLOCK_BYTES));
        ok = ok && add_from_page(store, module, page, offset, address, matches, error) &&
             (earliest == page ||
              add_from_page(store, module, earliest, offset, address, matches, error));
    }
    vec_free(&regions);
    return ok;
}

bool region_at_address(struct store *store, uint64_t address, const struct thread_row *thread,
                       uint32_t module, struct region *region, struct error *error)
{
    struct region_list regions = {0};
    bool ok = list_regions(store, address, thread, &regions, error);
    *region = (struct region){0};
    vec_each (found, &regions)
        if (!region->module && (!module || found->module == module))
            *region = *found;
    vec_free(&regions);
    return ok;
}

bool call_site(struct store *store, const struct thread_row *thread, uint32_t function,
               uint64_t return_address, struct placed_block *site, struct error *error)
{
    struct block_matches matches = {0};
    bool ok = blocks_at_address(store, return_address - 1, thread, &matches, error);
    *site = (struct placed_block){0};
    vec_each (at, &matches)
        if (!site->block && at->block->function == function &&
            at->ip + at->block->size == return_address)
            *site = *at;
    vec_free(&matches);
    return ok;
}
