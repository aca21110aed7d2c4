/* How finely a trace tells the time. */
#ifndef QUERY_ANALYSIS_RESOLUTION_H
#define QUERY_ANALYSIS_RESOLUTION_H

#include "query/engine/range.h"

/* The median step of the clock, in nanoseconds: as the indexer found it, or else measured on the
 * longest thread that has times. UNKNOWN if none has. A duration can be off by this much. */
bool time_resolution(struct store *store, uint64_t *ns, struct error *error);

#endif
