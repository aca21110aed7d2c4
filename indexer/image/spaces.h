/* Which code each process had at which address, over time. Times are counter ticks; 0 is "from
 * the start". Record changes in time order on one thread; after that any thread may look up. */
#ifndef INDEXER_IMAGE_SPACES_H
#define INDEXER_IMAGE_SPACES_H

#include "indexer/image/module.h"

/* A space is a pid, or any other number that an input picks for a set of memory dumps.
 * Mappings in this one apply to all: the kernel's, or those of a trace without processes. */
enum { SPACE_SHARED = -1 };

struct mapping {
    int32_t space;
    uint64_t tsc;
    struct region region;
};

struct spaces;

struct spaces *spaces_create(void);
void spaces_destroy(struct spaces *spaces);

/* Replaces what it overlaps, from its time on. */
void spaces_map(struct spaces *spaces, const struct mapping *mapping);
/* `child` starts afresh, with a copy of the parent's mappings as they are at `tsc`. */
void spaces_fork(struct spaces *spaces, int32_t child, int32_t parent, uint64_t tsc);
void spaces_exec(struct spaces *spaces, int32_t space, uint64_t tsc);

/* While recording: the space's own latest mapping at `address`, as spaces_find() gives it. */
bool spaces_latest(const struct spaces *spaces, int32_t space, uint64_t address,
                   struct region *region);

/* Call once, after the last change and before the first lookup. */
void spaces_seal(struct spaces *spaces);

/* Every mapping, in the order of recording. */
size_t spaces_mappings(const struct spaces *spaces, const struct mapping **mappings);

/* One unchanging state of a space, the shared mappings included. */
struct space_view {
    int32_t space;
    uint64_t tsc;
    uint64_t until;   /* the time of the next change, or UNKNOWN */
    uint64_t version; /* not 0; equal versions give equal lookups */
    uint32_t epoch;   /* changes with each exec */
};

/* With `tsc` UNKNOWN (a trace without time), the last state. */
struct space_view spaces_view(const struct spaces *spaces, int32_t space, uint64_t tsc);

/* The part of the mapping around `address` that no later mapping in the view covers. Decoded time
 * can lag, so an address that is not mapped yet takes the first mapping to come before the next
 * exec. A space's own mappings hide the shared ones. Takes time logarithmic in the number of
 * mappings, or close to it. */
bool spaces_find(const struct spaces *spaces, const struct space_view *view, uint64_t address,
                 struct region *region);

#endif
