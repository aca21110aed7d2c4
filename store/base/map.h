/* A hash table from 64-bit keys to non-null pointers. A zeroed map is empty. */
#ifndef STORE_BASE_MAP_H
#define STORE_BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    void *value;
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

static inline size_t map_hash(uint64_t key)
{
    key *= 0x9e3779b97f4a7c15;
    return (size_t)(key ^ key >> 32);
}

static inline void *map_get(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    for (size_t i = map_hash(key);; i++) {
        const struct map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (entry->key == key || !entry->value)
            return entry->value;
    }
}

/* Adds or replaces. */
void map_put(struct map *map, uint64_t key, void *value);

/* For a map whose values are numbers other than 0. */
static inline size_t map_get_number(const struct map *map, uint64_t key)
{
    return (uintptr_t)map_get(map, key);
}

static inline void map_put_number(struct map *map, uint64_t key, size_t number)
{
    map_put(map, key, (void *)number); // NOLINT(performance-no-int-to-ptr): it is never followed
}

/* Releases the table; the values are the caller's. */
void map_free(struct map *map);

/* Releases the table and passes each value to alloc_free(). */
void map_free_all(struct map *map);

/* The used entry after `entry` (NULL: the first), or NULL. */
struct map_entry *map_next(const struct map *map, struct map_entry *entry);

// NOLINTNEXTLINE(bugprone-macro-parentheses): `entry` is a declared name
#define map_each(entry, m) for (struct map_entry *entry = NULL; ((entry) = map_next(m, entry));)

/* A key for a string. Two strings can share one, with a chance of 2^-64. */
uint64_t text_key(const char *text);

#endif
