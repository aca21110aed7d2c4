/* Computes the summaries and counts of a store in the making, by replaying its chunks. */
#ifndef INDEXER_DERIVE_RECOUNT_H
#define INDEXER_DERIVE_RECOUNT_H

#include "indexer/derive/running_counts.h"

/* The writer must have the threads, chunks, frames, block pages and functions. `origins` has an
 * item for each thread, or is NULL. `code` may be NULL; it is told of each block and function met.
 */
bool write_summaries(struct derivation *derivation, const struct thread_origin *origins,
                     struct kept_code *code);

#endif
