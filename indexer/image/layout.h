/* Every state that one address space went through between two execs. Each mapping is a step.
 * Memory is linear in the number of steps, and a lookup takes the square of its logarithm. */
#ifndef INDEXER_IMAGE_LAYOUT_H
#define INDEXER_IMAGE_LAYOUT_H

#include "store/model.h"

/* The state after the last step. Steps are numbered from 1, so state 0 is empty. */
#define LAYOUT_LATEST (UINT32_MAX - 1)

struct layout;

struct layout *layout_create(void);
void layout_destroy(struct layout *layout);

/* Takes a step and returns its number. The region is not empty, and its module is not 0. */
uint32_t layout_map(struct layout *layout, const struct region *region);

/* Ends the steps. Until then only LAYOUT_LATEST can be looked up. */
void layout_seal(struct layout *layout);

/* What is visible around `address` after `step`; module 0 is an unmapped range. */
struct region layout_find(const struct layout *layout, uint32_t step, uint64_t address);

/* The range around `address` that one step was the first to map; module 0 if none ever did. */
struct region layout_find_first(const struct layout *layout, uint64_t address);

/* The part of `region` inside [start, end); the two must overlap. */
static inline struct region region_within(struct region region, uint64_t start, uint64_t end)
{
    if (region.start < start) {
        region.offset += start - region.start;
        region.start = start;
    }
    if (region.end > end)
        region.end = end;
    return region;
}

#endif
