/* New stores with the calls and names of their source. */
#ifndef INDEXER_DERIVE_SLICE_H
#define INDEXER_DERIVE_SLICE_H

#include "indexer/derive/derivation.h"
#include "store/span.h"

/* Writes what the range holds, at its original positions. */
bool write_slice(struct derivation *derivation, const struct range *range);

/* Writes all of the source. */
bool write_copy_of_store(struct derivation *derivation);

#endif
