/* Tables that say what lies at an offset or an address. */
#ifndef INDEXER_IMAGE_INTERVAL_MAP_H
#define INDEXER_IMAGE_INTERVAL_MAP_H

#include <stdbool.h>
#include <stdint.h>

#include "store/base/vec.h"

struct interval {
    uint64_t start, end;
};

struct interval_entry {
    uint64_t start, end, value;
};

/* Fill it with the vec_ macros, in any order, then seal it. */
struct interval_map {
    struct interval_entry *data;
    size_t count, capacity;
};

static inline bool interval_holds(struct interval range, uint64_t position)
{
    return position >= range.start && position < range.end;
}

/* A stable radix sort of records that begin with a uint64_t key. */
void records_sort(void *records, size_t count, size_t size);

/* How many of those sorted records have a key of at most `key`. */
size_t records_up_to(const void *records, size_t count, size_t size, uint64_t key);

#define vec_sort_by_key(v) records_sort((v)->data, (v)->count, sizeof *(v)->data)
#define vec_count_up_to(v, key) records_up_to((v)->data, (v)->count, sizeof *(v)->data, key)

/* Sorts the intervals and makes them disjoint. Where they overlap, the one that starts later wins,
 * or else the one that was added later. */
void interval_map_seal(struct interval_map *intervals);

/* The entry that holds `position`, or NULL. `same`, unless it is NULL, shrinks to the positions
 * around it that have the same answer. */
const struct interval_entry *interval_map_find(const struct interval_map *intervals,
                                               uint64_t position, struct interval *same);

#endif
