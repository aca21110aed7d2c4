/* Source files that a store holds, under the paths that its locations give. */
#ifndef STORE_SOURCES_H
#define STORE_SOURCES_H

#include "store/reader.h"
#include "store/writer.h"

enum { MAX_SOURCE_BYTES = 1 << 26 };

/* Replaces the contents of `text`. Returns 1 if the store has the file, 0 if not, -1 on failure. */
int store_source(struct store *store, const char *file, struct buffer *text, struct error *error);

/* Calls `read` for each file that the written pages name, and keeps those for which it returns 1,
 * as store_source() does. Returns how many. */
typedef int source_reader(void *context, const char *file, struct buffer *text,
                          struct error *error);
size_t write_sources(struct writer *writer, source_reader *read, void *context);

#endif
