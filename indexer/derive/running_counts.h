/* The rows of running_counts for a store in the making: from its source's where it has the same
 * chunks, and otherwise by replay. */
#ifndef INDEXER_DERIVE_RUNNING_COUNTS_H
#define INDEXER_DERIVE_RUNNING_COUNTS_H

#include "indexer/derive/kept_code.h"

/* Where a thread of a slice comes from. Between its two ends it has the source's chunks. */
struct thread_origin {
    const struct thread_row *thread;
    uint64_t chunks_before; /* that the slice lacks */
};

/* `store` reads the new store. `origin` and `code` may be NULL; the latter is told of each block
 * that runs. */
bool derive_running_counts(struct derivation *derivation, struct store *store,
                           const struct thread_row *thread, const struct thread_origin *origin,
                           struct kept_code *code);

#endif
