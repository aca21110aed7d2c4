/* Tells the user which options had no effect, and which code has no names. */
#ifndef INDEXER_PIPELINE_ADVICE_H
#define INDEXER_PIPELINE_ADVICE_H

#include "indexer/observer.h"
#include "indexer/options.h"
#include "store/database.h"

/* Before the work. Fails only if --debuginfod cannot be honoured. */
bool advise_on_options(const struct index_options *options, const struct index_observer *observer,
                       struct error *error);

/* Once the new store has its functions and modules. */
void advise_on_store(const struct index_options *options, const struct modules *modules,
                     struct database *database, const struct index_observer *observer);

#endif
