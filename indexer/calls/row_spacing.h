/* How often running costs and counts get rows. An item takes a few bytes, which must stay a small
 * part of the chunks; and a range replays about one distance at its two ends together. */
#ifndef INDEXER_CALLS_ROW_SPACING_H
#define INDEXER_CALLS_ROW_SPACING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* UINT64_MAX except in tests, which need chunks and rows in short traces. */
uint64_t forced_row_distance(void);

/* For a row with so many items, this far from the last. */
bool summary_row_is_due(uint64_t instructions, size_t items);

/* The time after which a thread is sure to come to a place where its counts can have a row. */
uint64_t count_period_ns(void);

/* For the counts at the end of a thread with so many instructions. */
bool last_count_row_is_due(uint64_t instructions, size_t items);

#endif
