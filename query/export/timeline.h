/* The call stack over time, for a viewer. The marks are chosen first, so that what is written fits
 * the budget and its size is known beforehand. Memory follows the budget. */
#ifndef QUERY_EXPORT_TIMELINE_H
#define QUERY_EXPORT_TIMELINE_H

#include "query/export/marks.h"
#include "query/export/sink.h"

struct timeline {
    struct store *store;
    const struct range *range;
    enum axis axis;
    uint64_t max_events, max_depth;
    uint64_t min_duration, min_instructions; /* of calls; the first in nanoseconds on the axis */

    bool whole_calls; /* a call stays in one piece, with the context switches nested in it */

    /* Set by timeline_plan(). */
    vec(struct timeline_mark) marks; /* thread by thread, in order of their start, callers first */
    uint64_t events;
    uint64_t too_deep, too_short; /* calls that the request leaves out */
    uint64_t threshold;           /* the budget leaves out calls and switches that are shorter */
    uint64_t calls_over_budget, switches_over_budget;
    uint64_t gaps_in_a_mark; /* more than 1 if the gaps alone would use up the budget */
};

/* Call timeline_release() also after a failure. */
bool timeline_plan(struct timeline *timeline, struct error *error);
void timeline_release(struct timeline *timeline);

/* What a reader has to know about the axis. */
const char *axis_note(enum axis axis);

bool export_chrome(const struct timeline *timeline, struct sink *sink, struct error *error);
bool export_perfetto(const struct timeline *timeline, struct sink *sink, struct error *error);

#endif
