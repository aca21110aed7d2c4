#include "indexer/pipeline/watchdog.h"

#include <stdlib.h>
#include <unistd.h>

/* The slowest decoder needs about a microsecond a byte, and symbols may be read on the way. */
#define BASE_SECONDS 20.0
#define SECONDS_PER_BYTE 1e-5
/* A thread that waits uses no CPU time, but the clock on the wall also counts a busy machine. */
#define PATIENCE_WITH_WAITING 30

static bool arm(timer_t *timer, clockid_t clock, double seconds)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = HANG_SIGNAL};
    event._sigev_un._tid = gettid();
    time_t whole = (time_t)seconds;
    struct itimerspec delay = {.it_value = {whole, (long)((seconds - (double)whole) * 1e9)}};
    if (timer_create(clock, &event, timer))
        return false;
    timer_settime(*timer, 0, &delay, NULL);
    return true;
}

struct watchdog watchdog_start(uint64_t bytes)
{
    const char *setting = getenv("TRACEDB_HANG_SECONDS");
    double seconds =
        setting ? strtod(setting, NULL) : BASE_SECONDS + (double)bytes * SECONDS_PER_BYTE;
    struct watchdog watchdog = {0};
    if (!(seconds > 0 && seconds < 1e7))
        return watchdog;
    watchdog.armed[0] = arm(&watchdog.timers[0], CLOCK_THREAD_CPUTIME_ID, seconds);
    watchdog.armed[1] = arm(&watchdog.timers[1], CLOCK_MONOTONIC, seconds * PATIENCE_WITH_WAITING);
    return watchdog;
}

void watchdog_stop(const struct watchdog *watchdog)
{
    for (size_t i = 0; i < 2; i++)
        if (watchdog->armed[i])
            timer_delete(watchdog->timers[i]);
}
