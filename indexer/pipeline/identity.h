/* What a run's result depends on, so that a later run resumes only the same job. */
#ifndef INDEXER_PIPELINE_IDENTITY_H
#define INDEXER_PIPELINE_IDENTITY_H

#include <pthread.h>
#include <stdatomic.h>

#include "indexer/pipeline/plan.h"

enum { HASH_TEXT_BYTES = 33 };

/* The hash of the input's files, computed beside the decoding. */
struct input_hash {
    const struct recording *recording;
    pthread_t thread;
    bool running;
    atomic_bool done, cancelled;
    char text[HASH_TEXT_BYTES]; /* XXH3-128 in hex; empty if a file could not be read */
};

/* `known` is the hash if an earlier run has computed it, or else empty. */
void input_hash_start(struct input_hash *hash, const struct recording *recording,
                      const char *known);
void input_hash_stop(struct input_hash *hash);

/* NULL if it is not ready and `wait` is false. */
const char *input_hash_text(struct input_hash *hash, bool wait);

/* Changes with the files' sizes and modification times. */
uint64_t input_version(const struct recording *recording);

/* Also changes when they are copied, moved or touched, so the same stamp means the same bytes. */
uint64_t input_stamp(const struct recording *recording);

/* Covers the options that change the store, the binaries found, the plan, and this build. */
uint64_t job_key(const struct index_options *options, const struct recording *recording,
                 const struct plan *plan);

#endif
