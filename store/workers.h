/* Runs tasks on several threads, which share the store. */
#ifndef STORE_WORKERS_H
#define STORE_WORKERS_H

#include "store/replay.h"

enum { MAX_WORKERS = 64 };

struct worker {
    size_t number; /* below MAX_WORKERS */
    struct replay *replay;
    struct error error;
};

struct tasks {
    void *context;
    size_t count;
    size_t worth_a_worker; /* how many it takes to pay for starting a thread */
    /* On any worker. Tasks start in the order of their numbers, and none after a failure. */
    bool (*run)(void *context, struct worker *worker, size_t task);
    /* May be NULL. Once for each task that has run or failed: in order, and one at a time. Workers
     * wait rather than get far ahead of it, which bounds the memory of their results. */
    void (*finish)(void *context, size_t task);
};

/* How many threads that many jobs mean; 0 is one a core. */
size_t workers_allowed(unsigned jobs);

/* The error is that of the first task that failed. */
bool workers_run(struct store *store, const struct tasks *tasks, struct error *error);

#endif
