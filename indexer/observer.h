/* How the indexer reports to its caller. */
#ifndef INDEXER_OBSERVER_H
#define INDEXER_OBSERVER_H

#include <stdbool.h>
#include <stdint.h>

struct index_progress {
    uint64_t bytes, total_bytes; /* of trace */
    uint64_t resumed_bytes;      /* the part of `bytes` that an earlier run did */
    uint64_t instructions;
    uint64_t threads, errors;
};

/* Called on the thread that called index_recording(). Any callback may be NULL. */
struct index_observer {
    void *context;
    /* Something that the user should know; it can span lines, and hold text from the trace. */
    void (*notice)(void *context, const char *text);
    /* Called often. Returning false stops the run at a checkpoint, from which it can resume. */
    bool (*progress)(void *context, const struct index_progress *progress);
};

void observer_notify(const struct index_observer *observer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
