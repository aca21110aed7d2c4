#include "store/base/map.h"

#include <string.h>
#include <xxhash.h>

#include "store/base/alloc.h"

static struct map_entry *slot_for(const struct map *map, uint64_t key)
{
    for (size_t i = map_hash(key);; i++) {
        struct map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->value || entry->key == key)
            return entry;
    }
}

static void grow(struct map *map)
{
    size_t capacity = map->capacity ? map->capacity * 2 : 8;
    struct map larger = {alloc_zeroed(capacity, sizeof *map->entries), map->count, capacity};
    map_each (entry, map)
        *slot_for(&larger, entry->key) = *entry;
    alloc_free(map->entries);
    *map = larger;
}

void map_put(struct map *map, uint64_t key, void *value)
{
    if (map->count * 3 >= map->capacity * 2)
        grow(map);
    struct map_entry *entry = slot_for(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
}

void map_free(struct map *map)
{
    alloc_free(map->entries);
    *map = (struct map){0};
}

void map_free_all(struct map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        alloc_free(map->entries[i].value);
    map_free(map);
}

struct map_entry *map_next(const struct map *map, struct map_entry *entry)
{
    for (size_t i = entry ? (size_t)(entry - map->entries) + 1 : 0; i < map->capacity; i++)
        if (map->entries[i].value)
            return &map->entries[i];
    return NULL;
}

uint64_t text_key(const char *text)
{
    return XXH3_64bits(text, strlen(text));
}
