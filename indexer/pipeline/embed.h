/* Puts the source files of the code that ran into a store. */
#ifndef INDEXER_PIPELINE_EMBED_H
#define INDEXER_PIPELINE_EMBED_H

#include "indexer/observer.h"
#include "indexer/options.h"
#include "store/sources.h"

/* After the pages are written. Files come from --embed-source, or else from `earlier`, the store
 * that this one is made from, which may be NULL. */
void embed_sources(struct writer *writer, struct store *earlier,
                   const struct index_options *options, const struct index_observer *observer);

#endif
