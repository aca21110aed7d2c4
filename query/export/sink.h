/* What the exports share: a file that is written in pieces, and names that any tool can take. */
#ifndef QUERY_EXPORT_SINK_H
#define QUERY_EXPORT_SINK_H

#include <stdio.h>

#include "store/reader.h"

/* Append to `text`, and call sink_drain() now and then. Start with {.file = ..., .path = ...}. */
struct sink {
    FILE *file;
    const char *path; /* for messages */
    struct buffer text;
    uint64_t written;
};

/* Writes the text once there is enough of it. */
bool sink_drain(struct sink *sink, struct error *error);
bool sink_flush(struct sink *sink, struct error *error);

enum { MAX_EXPORTED_NAME_BYTES = 1000 };

/* Appends one line of valid UTF-8. A longer name is cut, and ends with a hash of all of it. */
void append_exported_name(struct buffer *out, const char *name);

/* Appends THREAD:INDEX, and returns the whole of `text`. */
const char *exported_position(struct buffer *text, const struct thread_row *thread, uint64_t index);

/* The exported names of functions. Start with {.store = store}. */
struct exported_names {
    struct store *store;
    struct map by_function;
};

/* NULL on failure. */
const char *exported_name(struct exported_names *names, uint32_t function, struct error *error);
void exported_names_release(struct exported_names *names);

#endif
