/* The files of a store in the making. Work goes to STORE.partial, which is locked, and which others
 * can read meanwhile. The finished store is a compact copy of it that gets its name last. */
#ifndef INDEXER_PIPELINE_OUTPUT_H
#define INDEXER_PIPELINE_OUTPUT_H

#include "indexer/observer.h"
#include "indexer/options.h"
#include "store/making/connection.h"

struct output {
    char *path; /* with symbolic links followed */
    char *partial;
    bool replaces;
    int lock;
};

/* Fails if the store exists and may not be replaced, or if writing it would harm the input. */
bool output_check(const char *path, const char *input, bool force, struct error *error);

/* Creates the partial file if there is none. Fails if another run is writing it, or if it is some
 * other file. */
bool output_lock(struct output *output, const char *path, bool force, struct error *error);

bool output_is_empty(const struct output *output);

/* Call with no connection open. */
void output_unlock(struct output *output);
void output_clear(const struct output *output);
void output_remove(const struct output *output);

/* Opens the partial file, and begins a transaction. Call writer_disconnect() also after a failure.
 */
bool output_connect(const struct output *output, struct writer *writer, struct error *error);

/* Commits, and begins the next transaction. `durably` waits for the disk. */
bool output_commit(struct database *database, bool durably, struct error *error);

/* Counts the instructions, threads and errors that are written. */
bool output_totals(struct writer *writer, struct index_progress *totals, struct error *error);

/* Commits, and makes the store. output_remove() then takes away all else. */
bool output_publish(const struct output *output, struct writer *writer,
                    const struct index_observer *observer, struct error *error);

#endif
