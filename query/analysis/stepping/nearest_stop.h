/* The nearest of many breakpoints' hits and gaps, over several threads. */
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

void nearest_stop_add_hits(struct nearest_stop *nearest, struct breakpoint *breakpoint, const struct span *span);
/* The last instruction on this side of the nearest gap, if that is one of the span's. */
bool nearest_stop_add_gap(struct nearest_stop *nearest, const struct span *span, struct error *error);

bool nearest_stop_find(struct nearest_stop *nearest, struct error *error);
void nearest_stop_release(struct nearest_stop *nearest);

#endif
