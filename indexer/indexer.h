/* Decodes a recording into a store. */
#ifndef INDEXER_INDEXER_H
#define INDEXER_INDEXER_H

#include "indexer/observer.h"
#include "indexer/options.h"

/* Writes to "<output>.partial", and gives the store its name once it is finished and durable. */
bool index_recording(const struct index_options *options, const struct index_observer *observer,
                     struct index_progress *result, struct error *error);

#endif
