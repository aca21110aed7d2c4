/* How far a question is, and whether it should stop. */
#ifndef STORE_PROGRESS_H
#define STORE_PROGRESS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "store/base/error.h"

struct progress_listener {
    /* May be NULL. Called often, on the thread that asked; false cancels the question. */
    bool (*tell)(void *context, double share);
    void *context;
};

struct progress_meter {
    struct progress_listener listener;
    pthread_t asker;
    atomic_bool cancelled;
    /* The share is of the workers' tasks while there are any, and otherwise of instructions. */
    atomic_uint_least64_t instructions, tasks;
    uint64_t all_instructions, all_tasks;
    unsigned stage, stages; /* if there are any, the share is of one of so many equal stages */
};

/* For a question that may replay so many instructions. */
void progress_expect(struct progress_meter *meter, uint64_t instructions);

/* The same for one of several stages, which count from 0. */
void progress_expect_stage(struct progress_meter *meter, uint64_t instructions, unsigned stage,
                           unsigned stages);

/* The calling thread takes up a question, which no earlier cancelling stops. */
void progress_attend(struct progress_meter *meter);

/* For a second store of the same question: its progress goes to the first one's listener, and both
 * are cancelled together. */
void progress_follow(struct progress_meter *second, struct progress_meter *first);

/* From any thread, before it replays the instructions. Fails once the question is cancelled. */
bool progress_advance(struct progress_meter *meter, uint64_t instructions, struct error *error);

#endif
