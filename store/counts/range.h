/* The counts of any range: from running_counts where it has rows, and by replay beyond them. */
#ifndef STORE_COUNTS_RANGE_H
#define STORE_COUNTS_RANGE_H

#include "store/counts/table.h"
#include "store/reader.h"
#include "store/span.h"

/* Fills an empty list, by key. */
bool store_range_counts(struct store *store, const struct range *range, enum count_kind kind,
                        struct count_list *list, struct error *error);

#endif
