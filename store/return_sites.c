#include "store/return_sites.h"

#include "store/codec.h"
#include "store/digests.h"

enum { MAX_BLOCK_BYTES = MAX_BLOCK_INSTRUCTIONS * MAX_INSTRUCTION_BYTES };

struct chained_mapping {
    struct region region;
    const struct chained_mapping *next;
};

static uint64_t process_key(uint32_t module, uint64_t pid)
{
    return pid << 32 | module;
}

static void add_to_chain(struct return_sites *sites, struct map *chains, uint64_t key,
                         struct region region)
{
    struct chained_mapping mapping = {region, map_get(chains, key)};
    map_put(chains, key, arena_copy(&sites->arena, &mapping, sizeof mapping));
}

static bool load(struct return_sites *sites, struct error *error)
{
    struct database *database = &sites->store->database;
    struct id_list pages = {0};
    bool ok = digest_check(sites->store, "mappings", error) &&
              store_list_pages(sites->store, NULL, &pages, error);
    vec_each (page, &pages)
        map_put(&sites->pages, *page, sites);
    vec_free(&pages);
    if (!ok)
        return false;

    sqlite3_stmt *rows = database_query(
        database, error,
        "SELECT start, \"end\", \"offset\", module_id, pid FROM mappings ORDER BY id DESC", "");
    int step;
    while ((step = database_step(database, rows, error)) > 0) {
        struct region region = {column_u64(rows, 0), column_u64(rows, 1), column_u64(rows, 2),
                                column_id(rows, 3)};
        add_to_chain(sites, &sites->by_module, region.module, region);
        add_to_chain(sites, &sites->by_process, process_key(region.module, column_u64(rows, 4)),
                     region);
    }
    return sites->loaded = !step;
}

static const struct block *block_ending_at(const struct page *page, uint32_t function, uint64_t end)
{
    size_t after = 0;
    for (size_t count = page->count; count;) {
        size_t half = count / 2;
        bool starts_before = page->blocks[after + half].offset < end;
        after += starts_before ? half + 1 : 0;
        count = starts_before ? count - half - 1 : half;
    }
    while (after-- && end - page->blocks[after].offset <= MAX_BLOCK_BYTES) {
        const struct block *block = &page->blocks[after];
        if (block->offset + block->size == end && block->function == function)
            return block;
    }
    return NULL;
}

/* A block is in the page where it starts, which can be the one before. */
static bool find_block(struct return_sites *sites, const struct function_row *caller,
                       struct return_site *site, struct error *error)
{
    uint64_t last = page_id(caller->module, site->offset - 1);
    uint64_t first = page_id(caller->module, site->offset - MIN_OF(site->offset, MAX_BLOCK_BYTES));
    const uint64_t ids[] = {last, first};
    for (size_t i = 0; i < 1U + (first != last) && !site->block; i++) {
        if (!map_get(&sites->pages, ids[i]))
            continue;
        const struct page *page = store_page(sites->store, ids[i], error);
        if (!page)
            return false;
        site->block = block_ending_at(page, caller->id, site->offset);
    }
    return true;
}

/* A module can have been at several places, and only the right one has the caller's block. */
static bool search_chain(struct return_sites *sites, const struct chained_mapping *mapping,
                         const struct function_row *caller, uint64_t address,
                         struct return_site *site, struct error *error)
{
    bool ambiguous = false;
    for (; mapping && !site->block; mapping = mapping->next) {
        struct return_site found = {address - mapping->region.start + mapping->region.offset, NULL};
        if (!region_holds(&mapping->region, address - 1) || found.offset == site->offset)
            continue;
        if (!find_block(sites, caller, &found, error))
            return false;
        ambiguous = site->offset != UNKNOWN;
        *site = found;
    }
    if (ambiguous && !site->block)
        site->offset = UNKNOWN;
    return true;
}

bool return_site_find(struct return_sites *sites, const struct thread_row *thread,
                      const struct function_row *caller, uint64_t return_address,
                      struct return_site *site, struct error *error)
{
    *site = (struct return_site){UNKNOWN, NULL};
    /* The kernel's mappings, and those that a child has inherited, are not its process's. */
    return (sites->loaded || load(sites, error)) &&
           search_chain(sites,
                        map_get(&sites->by_process, process_key(caller->module, thread->pid)),
                        caller, return_address, site, error) &&
           (site->offset != UNKNOWN ||
            search_chain(sites, map_get(&sites->by_module, caller->module), caller, return_address,
                         site, error));
}

void return_sites_release(struct return_sites *sites)
{
    map_free(&sites->by_process);
    map_free(&sites->by_module);
    map_free(&sites->pages);
    arena_free(&sites->arena);
}
