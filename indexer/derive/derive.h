/* Makes a store from a store: a slice of it, with more symbols, or with less in it. */
#ifndef INDEXER_DERIVE_DERIVE_H
#define INDEXER_DERIVE_DERIVE_H

#include "indexer/observer.h"
#include "indexer/options.h"
#include "store/reader.h"

struct range; /* of store/span.h */

/* `range` is NULL for all of the source. There are no checkpoints: a stopped run leaves nothing. */
bool index_store(struct store *source, const struct range *range,
                 const struct index_options *options, const struct index_observer *observer,
                 struct index_progress *result, struct error *error);

#endif
