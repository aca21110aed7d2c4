/* What a run's result depends on, so that a later run resumes only the same job. */
#ifndef INDEXER_PIPELINE_IDENTITY_H
#define INDEXER_PIPELINE_IDENTITY_H

#include <pthread.h>
#include <stdatomic.h>

#include "indexer/input/recording.h"

enum { HASH_TEXT_BYTES = 33 };

/* The hash of the input's files, computed beside the decoding. */
struct input_hash {
    const struct recording *recording;
    pthread_t thread;
    bool running;
    atomic_bool done, cancelled;
    char text[HASH_TEXT_BYTES]; /* XXH3-128 in hex; empty if a file could not be read */
};

void input_hash_start(struct input_hash *hash, const struct recording *recording);
void input_hash_stop(struct input_hash *hash);

/* NULL if it is not ready and `wait` is false. */
const char *input_hash_text(struct input_hash *hash, bool wait);

/* The files' sizes and times, which stand in for a hash that was not ready. */
uint64_t input_stamp(const struct recording *recording);

/* Covers the options that change the store, the binaries found, and this build of tracedb. */
uint64_t job_key(const struct index_options *options, const struct recording *recording);

#endif
