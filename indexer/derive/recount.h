/* Computes the function summaries of a store in the making, by replaying its chunks. */
#ifndef INDEXER_DERIVE_RECOUNT_H
#define INDEXER_DERIVE_RECOUNT_H

#include "indexer/derive/derivation.h"

/* The writer must have the threads, chunks, frames, pages and functions. */
bool write_summaries(struct derivation *derivation);

#endif
