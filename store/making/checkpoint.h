/* What only a partial store has: the indexer's state, and the marks that say whose it is. */
#ifndef STORE_MAKING_CHECKPOINT_H
#define STORE_MAKING_CHECKPOINT_H

#include "store/writer.h"

struct job_marks {
    uint64_t key;         /* UNKNOWN if no job has made a checkpoint */
    uint64_t input_stamp; /* may be UNKNOWN */
    char *input_hash;     /* "" if it is not known */
    bool finished;
};

/* The caller frees input_hash, also after a failure. */
bool read_job_marks(struct database *database, struct job_marks *marks, struct error *error);

/* Replaces the earlier state. */
void write_checkpoint(struct writer *writer, const struct buffer *state);
void erase_checkpoint(struct writer *writer);

/* Appends the state. */
bool read_checkpoint(struct writer *writer, struct buffer *state, struct error *error);

#endif
