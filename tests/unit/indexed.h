/* Indexes a bare buffer in this process, and looks at the store. */
#ifndef TESTS_UNIT_INDEXED_H
#define TESTS_UNIT_INDEXED_H

#include "indexer/options.h"
#include "store/base/bytes.h"
#include "store/replay.h"

/* With the code at `address`; `options` has what describes the trace. Returns the store's path,
 * which lasts until the next call. */
const char *index_buffer(const struct buffer *trace, const struct buffer *code, uint64_t address,
                         struct index_options options);

/* The store's addresses in hex and its events by name, separated by spaces; the caller frees. With
 * `times`, each is followed by @ and its time where that has changed. */
char *store_listing(const char *path, bool times);

/* Equal for stores with the same bytes in their chunks, and the same frames and costs. */
uint64_t store_fingerprint(const char *path);

/* Frees `actual`. */
void assert_same_text(char *actual, const char *expected, const char *what, unsigned seed);

void replay_first_thread(struct store *store, struct replay *replay,
                         const struct replay_observer *observer);

#endif
