#include "query/analysis/code_listing.h"

#include "store/base/records.h"
#include "store/lists.h"

struct listing {
    struct store *store;
    struct region region;
    struct id_list pages; /* of the region */
    struct code_rows instructions, rows;
};

static bool find_pages(struct listing *listing, const struct thread_row *thread, uint64_t address,
                       struct error *error)
{
    struct block_matches matches = {0};
    struct region *region = &listing->region;
    bool ok = blocks_at_address(listing->store, address, thread, &matches, error) &&
              region_at_address(listing->store, address, thread,
                                matches.count ? matches.data->module : 0, region, error) &&
              store_list_pages(listing->store, NULL, &listing->pages, error);
    vec_free(&matches);
    size_t kept = 0;
    vec_each (page, &listing->pages)
        if (region->module && *page >= page_id(region->module, region->offset) &&
            *page <= page_id(region->module, region->offset + region->end - region->start - 1))
            listing->pages.data[kept++] = *page;
    listing->pages.count = kept;
    return ok;
}

static bool add_page(struct listing *listing, uint64_t id, struct error *error)
{
    const struct region *region = &listing->region;
    const struct page *page = store_page(listing->store, id, error);
    for (size_t i = 0; page && i < page->count; i++) {
        const struct block *block = &page->blocks[i];
        const struct block_detail *detail =
            store_block_detail(listing->store, region->module, block, error);
        if (!detail)
            return false;
        if (block->offset - region->offset >= region->end - region->start)
            continue;
        struct placed_block at = {block->offset - region->offset + region->start, block,
                                  region->module, NULL};
        uint64_t address = at.ip;
        for (unsigned number = 0; number < block->count; address += detail->sizes[number++])
            vec_push(&listing->instructions,
                     (struct code_row){address, detail->sizes[number], at, number});
    }
    return page;
}

/* Makes the rows, and returns the one that holds the address. */
static int64_t arrange(struct listing *listing, uint64_t address)
{
    struct code_rows *rows = &listing->rows;
    vec_sort_by_key(&listing->instructions);
    rows->count = 0;
    vec_each (instruction, &listing->instructions) {
        const struct code_row *last = rows->count ? vec_last(rows) : NULL;
        uint64_t end = last ? last->address + last->size : MIN_OF(address, instruction->address);
        if (last && last->address == instruction->address)
            continue;
        if (end < instruction->address)
            vec_push(rows, (struct code_row){.address = end, .size = instruction->address - end});
        vec_push(rows, *instruction);
    }
    if (!rows->count || (address > vec_last(rows)->address &&
                         address - vec_last(rows)->address >= vec_last(rows)->size))
        vec_push(rows, (struct code_row){.address = address, .size = 1});
    size_t number = rows->count - 1;
    while (number && rows->data[number].address > address)
        number--;
    return (int64_t)number;
}

static struct code_row row_at(const struct code_rows *rows, int64_t number)
{
    if (number < 0)
        return (struct code_row){.address = rows->data->address -
                                            MIN_OF((uint64_t)-number, rows->data->address),
                                 .size = 1};
    if ((size_t)number < rows->count)
        return rows->data[number];
    const struct code_row *last = vec_last(rows);
    return (struct code_row){.address = last->address + last->size + ((size_t)number - rows->count),
                             .size = 1};
}

bool list_code(struct store *store, const struct thread_row *thread, uint64_t address, int32_t skip,
               uint32_t count, struct code_rows *rows, struct error *error)
{
    struct listing listing = {.store = store};
    bool ok = find_pages(&listing, thread, address, error);
    const struct region *region = &listing.region;
    uint64_t own_page = page_id(region->module, address - region->start + region->offset);
    size_t low = 0; /* the pages [low, high) have been added */
    while (low < listing.pages.count && listing.pages.data[low] < own_page)
        low++;
    size_t high = low;
    /* A block can reach into the next page, so each side needs that much to spare. */
    for (int64_t first = 0; ok;) {
        first = arrange(&listing, address) + skip;
        bool lacks_low = low && MIN_OF(first, first - skip) <= MAX_BLOCK_INSTRUCTIONS;
        bool lacks_high = high < listing.pages.count &&
                          MAX_OF(first + count, first - skip) + MAX_BLOCK_INSTRUCTIONS >=
                              (int64_t)listing.rows.count;
        if (lacks_low || lacks_high) {
            ok = add_page(&listing, listing.pages.data[lacks_high ? high++ : --low], error);
            continue;
        }
        for (uint32_t i = 0; i < count; i++)
            vec_push(rows, row_at(&listing.rows, first + i));
        break;
    }
    vec_free(&listing.pages);
    vec_free(&listing.instructions);
    vec_free(&listing.rows);
    return ok;
}
