#include "indexer/derive/debug_names.h"

const struct function *debug_names_function(const struct debug_names *names, uint64_t offset,
                                            enum isa isa)
{
    if (!names->symbols)
        return NULL;
    uint64_t end;
    const struct function *function =
        module_function_at(names->symbols, offset + names->shift, isa, &end);
    char *name = function_display_name(function);
    bool named = is_real_name(name);
    free(name);
    return named ? function : NULL;
}

void debug_names_locate(const struct debug_names *names, struct page_entry *entry,
                        struct arena *arena)
{
    const struct source_location *locations[MAX_BLOCK_INSTRUCTIONS];
    const struct block *block = &entry->block;
    if (names->symbols && module_locations(names->symbols, block->offset + names->shift,
                                           entry->detail.sizes, block->count, locations))
        entry->detail.locations = arena_copy(arena, locations, block->count * sizeof *locations);
}

/* Whether at least half of the stored functions start at symbols. */
static bool fits(const struct debug_names *names, struct store *store,
                 const struct page_entry *entries, size_t count)
{
    size_t functions = 0, at_symbols = 0;
    for (const struct page_entry *entry = entries; entry < entries + count; entry++) {
        const struct block *block = &entry->block;
        if (role_forwards(block->role) ||
            (entry > entries && entry[-1].block.function == block->function))
            continue;
        uint64_t offset = store_function(store, block->function, &(struct error){0})->offset;
        const struct function *function = debug_names_function(names, offset, block->isa);
        functions++;
        at_symbols += function && function->offset == offset + names->shift;
    }
    return at_symbols && at_symbols >= functions - at_symbols;
}

/* A debug file has lost the offsets of its binary's code. GNU ld keeps them equal to the distance
 * from the first address; other linkers skip a page or so of addresses between segments. */
struct debug_names debug_names_find(struct modules *modules, const struct module *module,
                                    struct store *store, const struct page_entry *entries,
                                    size_t count)
{
    static const uint64_t shifts[] = {0, 0x1000, 0x2000, 0x4000, 0x10000, 0x20000};
    struct debug_names names = {count ? modules_add_debug_file(modules, module) : NULL, 0};
    for (size_t i = 0; names.symbols && i < COUNT_OF(shifts); i++) {
        names.shift = shifts[i];
        if (fits(&names, store, entries, count))
            return names;
    }
    return (struct debug_names){0};
}
