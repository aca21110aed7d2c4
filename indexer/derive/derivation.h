/* What the ways of making a store from a store share. */
#ifndef INDEXER_DERIVE_DERIVATION_H
#define INDEXER_DERIVE_DERIVATION_H

#include "indexer/observer.h"
#include "indexer/options.h"
#include "store/making/copy.h"
#include "store/replay.h"

struct derivation {
    struct store *source;
    struct writer *writer; /* has the schema, and gets every table but meta */
    const struct index_options *options;
    const struct index_observer *observer;
    struct error *error;
    /* For the progress: instructions to replay and replayed, and the bytes that they stand for. */
    uint64_t work, done, bytes;
};

/* Reports that more instructions are done. Fails if the user or a failed write stops the run. */
bool derivation_advance(struct derivation *derivation, uint64_t instructions);

/* From the source to the writer. */
struct row_copy derivation_copy(struct derivation *derivation);

#endif
