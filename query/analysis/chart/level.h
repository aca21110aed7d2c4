/* One row of a chart: what is wide enough to draw, and the density of the rest. */
#ifndef QUERY_ANALYSIS_CHART_LEVEL_H
#define QUERY_ANALYSIS_CHART_LEVEL_H

#include <stdbool.h>
#include <stdint.h>

#include "store/base/vec.h"

/* A stretch of the axis, which counts nanoseconds or instructions. Places count from its origin. */
struct window {
    uint64_t origin, length, bins;
    double bin_width;
};

/* A part of a call, or a pause. */
struct bar {
    double from, to;
    uint64_t entry_index;       /* the call's position */
    uint32_t what;              /* the function, or an enum pause_kind */
    bool cut_before, cut_after; /* by the edge of a piece, so that it may go on in the next */
};

/* The bars in one bin that are narrower than it. */
struct crowd {
    uint32_t bin, what; /* `what` is that of the widest */
    uint64_t count;
    double covered, widest;
};

/* Start with it zeroed. */
struct level {
    vec(struct bar) bars;
    vec(struct crowd) crowds;
};

static inline uint32_t window_bin(const struct window *window, double place)
{
    double bin = place / window->bin_width;
    return bin <= 0 ? 0 : (uint32_t)MIN_OF(bin, (double)window->bins - 1);
}

/* Bars come in order. One that lies outside the window is dropped. */
void level_add(struct level *level, const struct window *window, struct bar bar);
/* Covers [from, to) with an unknown number of narrow bars. */
void level_fill(struct level *level, const struct window *window, double from, double to,
                uint32_t what);
/* Appends a later piece, and releases it. */
void level_append(struct level *level, struct level *piece);
/* Afterwards no bar is narrow, and a bin has at most one crowd, in order. */
void level_finish(struct level *level, const struct window *window);
void level_release(struct level *level);

#endif
