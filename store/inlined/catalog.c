#include "store/inlined/catalog.h"

#include "store/cache.h"

struct listing {
    struct store *store;
    struct inline_catalog *catalog;
    struct map pairs; /* of a host and a function, that are listed */
    struct error *error;
};

static uint64_t name_key(uint32_t module, const char *name)
{
    return text_key(name) + module;
}

const struct inlined_function *catalog_function(const struct inline_catalog *catalog, uint32_t id)
{
    id -= FIRST_INLINED_FUNCTION;
    return id < catalog->functions.count ? catalog->functions.data[id] : NULL;
}

const struct inlined_function *catalog_find(const struct inline_catalog *catalog, uint32_t module,
                                            const char *name)
{
    return map_get(&catalog->by_name, name_key(module, name));
}

static void add_copy(struct listing *listing, const struct function_row *host, const char *name)
{
    struct inline_catalog *catalog = listing->catalog;
    struct arena *arena = &listing->store->cache->arena;
    uint64_t key = name_key(host->module, name);
    struct inlined_function *function = map_get(&catalog->by_name, key);
    if (!function) {
        function = arena_alloc(arena, sizeof *function);
        function->row =
            (struct function_row){FIRST_INLINED_FUNCTION + (uint32_t)catalog->functions.count,
                                  host->module, name, UNKNOWN, ROLE_PLAIN};
        vec_push(&catalog->functions, function);
        map_put(&catalog->by_name, key, function);
    }
    uint64_t pair = (uint64_t)host->id << 32 | function->row.id;
    if (map_get(&listing->pairs, pair))
        return;
    map_put(&listing->pairs, pair, function);
    vec_push(&function->hosts, host->id);
    if (!map_get(&catalog->hosts, host->id))
        map_put(
            &catalog->hosts, host->id,
            arena_copy(arena, &(struct inline_host){.function = host}, sizeof(struct inline_host)));
}

typedef bool block_step(struct listing *listing, uint32_t module, struct host_block block);

static bool list_copies(struct listing *listing, uint32_t module, struct host_block at)
{
    const struct source_location *const *locations = at.detail->locations, *last = NULL;
    for (size_t i = 0; locations && i < at.block->count; last = locations[i++]) {
        if (!locations[i] || !locations[i]->inlined ||
            (last && last->caller == locations[i]->caller &&
             last->inlined == locations[i]->inlined))
            continue;
        const struct function_row *host =
            store_function(listing->store, at.block->function, listing->error);
        if (!host)
            return false;
        if (host->module != module || function_is_inlined(host->id))
            return report_corrupt(listing->store, "function", host->id, listing->error);
        for (const struct source_location *location = locations[i]; location;
             location = location->caller)
            if (location_is_in_call(location))
                add_copy(listing, host, location->inlined);
    }
    return true;
}

static bool give_to_host(struct listing *listing, uint32_t module, struct host_block at)
{
    struct inline_host *host = map_get(&listing->catalog->hosts, at.block->function);
    if (host && host->function->module == module)
        vec_push(&host->blocks, at);
    return true;
}

static bool each_block(struct listing *listing, const struct id_list *pages, block_step *step)
{
    vec_each (id, pages) {
        uint32_t module = (uint32_t)(*id >> 32);
        const struct page *page = store_page(listing->store, *id, listing->error);
        const struct block_detail *details =
            page ? store_block_detail(listing->store, module, page->blocks, listing->error) : NULL;
        if (!details)
            return false;
        for (size_t i = 0; i < page->count; i++)
            if (!step(listing, module, (struct host_block){&page->blocks[i], &details[i]}))
                return false;
    }
    return true;
}

const struct inline_catalog *store_inline_catalog(struct store *store, struct error *error)
{
    STORE_LOCKED(store);
    if (store->cache->inline_catalog)
        return store->cache->inline_catalog;
    struct listing listing = {store, alloc_zeroed(1, sizeof *listing.catalog), .error = error};
    struct id_list pages = {0};
    if (store_list_pages_with_lines(store, &pages, error) &&
        each_block(&listing, &pages, list_copies) && each_block(&listing, &pages, give_to_host))
        store->cache->inline_catalog = listing.catalog;
    else
        inline_catalog_destroy(listing.catalog);
    vec_free(&pages);
    map_free(&listing.pairs);
    return store->cache->inline_catalog;
}

void inline_catalog_destroy(struct inline_catalog *catalog)
{
    if (!catalog)
        return;
    vec_each (function, &catalog->functions)
        vec_free(&(*function)->hosts);
    map_each (entry, &catalog->hosts) {
        struct inline_host *host = entry->value;
        vec_free(&host->blocks);
    }
    vec_free(&catalog->functions);
    map_free(&catalog->by_name);
    map_free(&catalog->hosts);
    alloc_free(catalog);
}
