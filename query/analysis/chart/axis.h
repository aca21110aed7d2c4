/* Where a thread's instructions lie on a chart's axis, and where it pauses.
 *
 * A clock steps only every few hundred instructions. Those between two steps are spread evenly, so
 * that a chart can be magnified until each of them shows. */
#ifndef QUERY_ANALYSIS_CHART_AXIS_H
#define QUERY_ANALYSIS_CHART_AXIS_H

#include "query/analysis/chart/level.h"
#include "query/engine/range.h"

enum pause_kind { PAUSE_NONE, PAUSE_UNTRACED, PAUSE_SWITCHED_OUT, PAUSE_GAP };

/* Both ascend. Two points with one index enclose time in which no instruction ran. */
struct axis_point {
    uint64_t index, value;
};

/* Set the first four members, and zero the rest. */
struct thread_axis {
    const struct thread_row *thread;
    bool timed; /* otherwise it counts instructions */
    uint64_t resolution_ns;
    struct window window;
    vec(struct axis_point) points; /* enough for an error of a fraction of a bin */
    struct level pauses;
};

struct chunk_list {
    struct chunk_row *data;
    size_t count, capacity;
};

/* The chunks are in order, and at least one. With `roughly`, some may be missing, and only the
 * outer and the widest are opened. */
bool axis_read(struct thread_axis *axis, struct store *store, const struct chunk_list *chunks,
               bool roughly, struct error *error);
void axis_release(struct thread_axis *axis);

/* Where a chunk starts on the axis; UNKNOWN if it has no time. */
uint64_t axis_chunk_start(const struct thread_axis *axis, const struct store *store,
                          const struct chunk_row *chunk);

static inline double axis_place(const struct thread_axis *axis, uint64_t value)
{
    return (double)(int64_t)(value - axis->window.origin);
}

/* The instructions that overlap the window. It is empty in a pause. */
struct span axis_visible(const struct thread_axis *axis);

/* Finds places quickly while the index does not fall. Start with only `axis` set. */
struct axis_walk {
    const struct thread_axis *axis;
    size_t next;         /* the first point whose index is not below the last one asked for */
    uint64_t after, end; /* places in (after, end) follow from these two: */
    double start, slope;
};

double axis_seek(struct axis_walk *walk, uint64_t index, bool after_pause);

/* Where an instruction starts, or without `after_pause` where the one before it ends. */
static inline double axis_place_of(struct axis_walk *walk, uint64_t index, bool after_pause)
{
    return likely(index > walk->after && index < walk->end)
               ? walk->start + walk->slope * (double)(int64_t)(index - walk->after)
               : axis_seek(walk, index, after_pause);
}

#endif
