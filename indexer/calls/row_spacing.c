#include "indexer/calls/row_spacing.h"

#include <pthread.h>
#include <stdlib.h>

#include "store/base/alloc.h"

enum {
    LEAST_DISTANCE = 1 << 26,
    DISTANCE_FOR_AN_ITEM = 1 << 14,
    INSTRUCTIONS_IN_A_NS = 2,
    LEAST_THREAD = 1 << 18,
    THREAD_FOR_AN_ITEM = 1 << 8,
};

static uint64_t forced_distance;

static void read_forced_distance(void)
{
    const char *setting = getenv("TRACEDB_SUMMARY_INSTRUCTIONS");
    forced_distance = setting ? strtoull(setting, NULL, 10) : UINT64_MAX;
}

uint64_t forced_row_distance(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT; /* it is asked at every context switch */
    pthread_once(&once, read_forced_distance);
    return forced_distance;
}

static bool is_due(uint64_t instructions, bool usually)
{
    uint64_t forced = forced_row_distance();
    return forced == UINT64_MAX ? usually : instructions && instructions >= forced;
}

bool summary_row_is_due(uint64_t instructions, size_t items)
{
    return is_due(instructions,
                  instructions >= LEAST_DISTANCE && instructions / DISTANCE_FOR_AN_ITEM >= items);
}

uint64_t count_period_ns(void)
{
    return MIN_OF(forced_row_distance(), LEAST_DISTANCE) / INSTRUCTIONS_IN_A_NS + 1;
}

bool last_count_row_is_due(uint64_t instructions, size_t items)
{
    return is_due(instructions,
                  instructions >= LEAST_THREAD && instructions / THREAD_FOR_AN_ITEM >= items);
}
