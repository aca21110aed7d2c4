/* A finished store has a digest of every table but notes, and of its schema. They notice accidents,
 * not forgery: whoever can change a row can change its digest. */
#ifndef STORE_DIGESTS_H
#define STORE_DIGESTS_H

#include "store/reader.h"
#include "store/writer.h"

/* The name of digest `number`, which is mostly a table's; NULL past the last. */
const char *digest_name(const struct store *store, size_t number);

/* Marks the store as finished, after which only its notes may change. */
void write_finished(struct writer *writer);

/* Reads the whole table. A partial store has no digests, and passes. */
bool digest_check(struct store *store, const char *name, struct error *error);

#endif
