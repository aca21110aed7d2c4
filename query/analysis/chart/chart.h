/* A thread's calls as nested bars over a window of any length, in a size that follows the number
 * of bins and not the trace. */
#ifndef QUERY_ANALYSIS_CHART_CHART_H
#define QUERY_ANALYSIS_CHART_CHART_H

#include "query/analysis/chart/axis.h"

struct levels {
    struct level *data; /* by depth */
    size_t count, capacity;
};

/* Set the axis as it asks, and the next two members; zero the rest. */
struct chart {
    struct thread_axis axis;
    uint64_t max_levels;
    uint64_t max_replayed; /* with more instructions in the window, the chart is an estimate */

    struct span visible;
    /* Only calls that outlive a chunk are bars then, the chunks' opening stacks stand for the rest,
     * and only long pauses show. */
    bool estimated;
    struct levels levels;
};

/* `span` has the instructions whose clock is in the window. Release the chart after a failure too.
 */
bool chart_draw(struct chart *chart, struct store *store, const struct span *span,
                struct error *error);
void chart_release(struct chart *chart);

/* The time at which an instruction starts on the axis, rounded down; or ends, rounded up. */
bool chart_time_of(struct store *store, const struct thread_row *thread, uint64_t resolution_ns,
                   uint64_t index, bool ends, uint64_t *ns, struct error *error);

/* The two ways to fill the levels, for chart_draw(). */
bool chart_replay(struct chart *chart, struct store *store, struct error *error);
bool chart_estimate(struct chart *chart, struct store *store, const struct chunk_list *chunks,
                    struct error *error);

static inline struct level *level_at(struct levels *levels, size_t depth)
{
    while (levels->count <= depth)
        vec_push(levels, (struct level){0});
    return &levels->data[depth];
}

#endif
