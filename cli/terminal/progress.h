/* How far a job is: a bar on a terminal, and an occasional plain line in a log. */
#ifndef CLI_TERMINAL_PROGRESS_H
#define CLI_TERMINAL_PROGRESS_H

#include "indexer/observer.h"

struct progress {
    bool terminal, drawn;
    double start, next; /* in seconds */
};

struct progress progress_start(void);
void progress_update(struct progress *progress, const struct index_progress *state);

/* The bar alone, for a terminal. */
void progress_show_share(struct progress *progress, double share);

/* Takes the bar away, so that a message can be printed. */
void progress_clear(struct progress *progress);

double progress_seconds(const struct progress *progress);

#endif
