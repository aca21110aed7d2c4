/* Replays a range in pieces, on several threads, and merges what they found in the trace's order.
 *
 * Spans are cut inside an execution, where no time, event or change of stack lies: whatever adds up
 * over instructions adds up over the pieces. The cuts follow from the range alone, so an answer
 * does not depend on the number of threads. */
#ifndef QUERY_ENGINE_PARALLEL_SCAN_H
#define QUERY_ENGINE_PARALLEL_SCAN_H

#include "query/engine/scan.h"
#include "store/workers.h"

struct parallel_scan {
    void *context;
    size_t part_size; /* a part is the result of one piece, and starts zeroed */
    /* On any thread, for each span of a piece in turn. It must not change the context. */
    bool (*scan)(const void *context, void *part, struct scan *scan, const struct span *span,
                 struct error *error);
    /* Adds a part to the context and releases what it holds, also after a failure. */
    void (*merge)(void *context, void *part);
};

bool parallel_scan_run(struct store *store, const struct range *range,
                       const struct parallel_scan *question, struct error *error);
/* For parts that grow with their piece: the pieces stay short however long the range is. */
bool parallel_scan_run_short(struct store *store, const struct range *range,
                             const struct parallel_scan *question, struct error *error);

/* The span of the range that a piece's span was cut from. */
const struct span *span_before_cutting(const struct range *range, const struct span *cut);

#endif
