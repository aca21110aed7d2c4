/* The counts of any range: from the rows of running_counts nearest to its ends, and by replay
 * between those and the ends. */
#ifndef STORE_COUNTS_RANGE_H
#define STORE_COUNTS_RANGE_H

#include "store/counts/replayed.h"
#include "store/span.h"

/* Fills an empty list, by key. */
bool store_range_counts(struct store *store, const struct range *range, enum count_kind kind,
                        struct count_list *list, struct error *error);

/* An index in [first, end) that is past the first block if any is. That block may be only a part of
 * one, and then no row can count the outcome of its branch under its key. */
static inline uint64_t past_first_block(uint64_t first, uint64_t end)
{
    return MIN_OF(first + MAX_BLOCK_INSTRUCTIONS, end - 1);
}

/* Adds to the tables of all kinds. */
bool store_interval_counts(struct store *store, struct count_interval interval,
                           struct counts *counts, struct error *error);

#endif
