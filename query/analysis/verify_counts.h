/* Holds the rows of running_counts to what a replay finds. */
#ifndef QUERY_ANALYSIS_VERIFY_COUNTS_H
#define QUERY_ANALYSIS_VERIFY_COUNTS_H

#include "store/reader.h"

/* Fails at the first difference. */
bool verify_counts(struct store *store, struct error *error);

#endif
