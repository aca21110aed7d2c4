/* What the ways of making a store from a store share. */
#ifndef INDEXER_DERIVE_DERIVATION_H
#define INDEXER_DERIVE_DERIVATION_H

#include "indexer/observer.h"
#include "indexer/options.h"
#include "store/replay.h"
#include "store/writer.h"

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

/* Writes the current row of a query of the source to `table`, replacing one with its key. */
void derivation_copy_row(struct derivation *derivation, const char *table, sqlite3_stmt *row);

/* The same for all rows of a query from database_query(). */
bool derivation_copy_rows(struct derivation *derivation, const char *table, sqlite3_stmt *rows);
bool derivation_copy_table(struct derivation *derivation, const char *table);

#define source_query(derivation, ...) \
    database_query(&(derivation)->source->database, (derivation)->error, __VA_ARGS__)
#define source_step(derivation, rows) \
    database_step(&(derivation)->source->database, rows, (derivation)->error)

#endif
