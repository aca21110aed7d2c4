/* The nearest of many breakpoints' hits, gaps and crashes, over several threads. */
#ifndef QUERY_ANALYSIS_STEPPING_NEAREST_STOP_H
#define QUERY_ANALYSIS_STEPPING_NEAREST_STOP_H

#include "query/analysis/stepping/hit_search.h"
#include "query/analysis/stepping/place.h"

/* Start with {cursor, backward}, add to it, find the stop, and release it. */
struct nearest_stop {
    struct cursor *cursor;
    bool backward;
    vec(struct stop_candidate) candidates;

    struct place place; /* no place if nothing stops */
    bool is_gap;
    vec(struct breakpoint *) breakpoints;
};

void nearest_stop_add_hits(struct nearest_stop *nearest, struct breakpoint *breakpoint,
                           const struct span *span);
/* The last instruction on this side of the nearest gap, if that is one of the span's. */
bool nearest_stop_add_gap(struct nearest_stop *nearest, const struct span *span,
                          struct error *error);

/* The end of a thread that exited without running again after an interrupt, if that is beyond
 * `from`. Its place is thread_end(), at the thread's last time. */
void nearest_stop_add_kill(struct nearest_stop *nearest, const struct thread_row *thread,
                           const struct place_order *from);

bool nearest_stop_find(struct nearest_stop *nearest, struct error *error);
void nearest_stop_release(struct nearest_stop *nearest);

#endif
