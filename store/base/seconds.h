#ifndef STORE_BASE_SECONDS_H
#define STORE_BASE_SECONDS_H

#include <time.h>

/* For measuring how long something takes. */
static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
