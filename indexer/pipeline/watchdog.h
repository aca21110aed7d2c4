/* Ends a decoder that hangs, as a crash would. */
#ifndef INDEXER_PIPELINE_WATCHDOG_H
#define INDEXER_PIPELINE_WATCHDOG_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define HANG_SIGNAL SIGALRM

struct watchdog {
    timer_t timers[2];
    bool armed[2];
};

/* Sends HANG_SIGNAL to the calling thread if it takes far longer than `bytes` of trace can need. */
struct watchdog watchdog_start(uint64_t bytes);
void watchdog_stop(const struct watchdog *watchdog);

#endif
