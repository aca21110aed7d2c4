/* Adds the sections' counts to their threads', and decides when those get rows. */
#ifndef INDEXER_PIPELINE_COUNTING_H
#define INDEXER_PIPELINE_COUNTING_H

#include "indexer/calls/stacks.h"
#include "indexer/decode/decoded_piece.h"

void count_section(struct stacks *stacks, const struct decoded_piece *decoded,
                   const struct section *section);

/* Whether they would get rows if a chunk ended here; `is_last` if it is the thread's last. */
bool counts_are_due(const struct stacks *stacks, bool is_last);
/* After a chunk has been closed. */
void write_counts_if_due(struct stacks *stacks, bool is_last);

/* Keeps the threads' counts within a budget of memory, by giving up those that save readers least.
 * Returns how many items may be added before the next call. */
size_t limit_counts(struct stacks *const *threads, size_t count);

#endif
