#include "store/inlined/view.h"

#include <xxhash.h>

#include "store/cache.h"
#include "store/inlined/history.h"

struct store *store_view_inlined(struct store *store, enum inline_style style,
                                 const uint32_t *functions, size_t count, struct error *error)
{
    store = store_base(store);
    STORE_LOCKED(store);
    const struct inline_catalog *catalog = store_inline_catalog(store, error);
    if (!catalog)
        return NULL;
    uint64_t key = XXH3_64bits_withSeed(functions, count * sizeof *functions, style);
    struct inline_view *view = map_get(&store->cache->inline_views, key);
    if (view)
        return &view->store;

    view = alloc_zeroed(1, sizeof *view);
    view->catalog = catalog;
    view->style = style;
    view->store = (struct store){.database = {store->database.connection, store->database.path,
                                              .schema = store->database.schema},
                                 .clock = store->clock,
                                 .format_version = store->format_version,
                                 .finished = store->finished,
                                 .threads = store->threads,
                                 .cache = store->cache,
                                 .base = store,
                                 .view = view};
    for (size_t i = 0; i < count; i++) {
        const struct inlined_function *function = catalog_function(catalog, functions[i]);
        for (size_t j = 0; function && j < function->hosts.count; j++)
            map_put(&view->hosts, function->hosts.data[j], view);
    }
    map_put(&store->cache->inline_views, key, view);
    return &view->store;
}

const struct inline_plan *view_plan(const struct inline_view *view, uint32_t function)
{
    return !view->hosts.count || map_get(&view->hosts, function)
               ? inline_plan_of(view->store.base, view->catalog, function)
               : NULL;
}

void views_destroy(struct map *views)
{
    map_each (entry, views) {
        struct inline_view *view = entry->value;
        view->store.database.path = view->store.database.schema = NULL;
        database_release(&view->store.database);
        histories_destroy(&view->histories);
        map_free(&view->hosts);
    }
    map_free_all(views);
}
