/* Holds the index's summaries to what a replay finds. */
#ifndef QUERY_ANALYSIS_VERIFY_SUMMARIES_H
#define QUERY_ANALYSIS_VERIFY_SUMMARIES_H

#include "store/reader.h"

/* Checks costs, stretches, slowest calls and counts, and fails at the first difference. The store
 * must be finished. */
bool verify_costs(struct store *store, struct error *error);

#endif
