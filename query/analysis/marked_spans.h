/* What lies between a start and its thread's next stop. Each such span comes as a call of function
 * 0, without the stop's instruction; it is complete unless it holds a gap. */
#ifndef QUERY_ANALYSIS_MARKED_SPANS_H
#define QUERY_ANALYSIS_MARKED_SPANS_H

#include "query/engine/calls.h"
#include "query/engine/question.h"

struct markers {
    struct inquiry *inquiry;
    const char *start, *stop; /* as hits_add() takes them */
    /* Set by a search: starts that no stop follows, and stops with no start since the last. */
    uint64_t unpaired_starts, unpaired_stops;
};

/* Both ends are in the range. With `under`, the start is at or below one of those functions. */
bool marked_spans_each(struct markers *markers, const struct range *range,
                       const struct function_set *under,
                       void (*visit)(void *context, const struct call *span), void *context,
                       struct error *error);

#endif
