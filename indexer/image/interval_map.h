/* Tables that say what lies at an offset or an address. */
#ifndef INDEXER_IMAGE_INTERVAL_MAP_H
#define INDEXER_IMAGE_INTERVAL_MAP_H

#include <stdbool.h>
#include <stdint.h>

#include "store/base/records.h"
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

/* Sorts the intervals and makes them disjoint. Where they overlap, the one that starts later wins,
 * or else the one that was added later. */
void interval_map_seal(struct interval_map *intervals);

/* The entry that holds `position`, or NULL. `same`, unless it is NULL, shrinks to the positions
 * around it that have the same answer. */
const struct interval_entry *interval_map_find(const struct interval_map *intervals,
                                               uint64_t position, struct interval *same);

#endif
