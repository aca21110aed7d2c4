/* What a trace's address filters let through. */
#ifndef INDEXER_DECODE_PT_FILTER_H
#define INDEXER_DECODE_PT_FILTER_H

#include "indexer/decode/walker_state.h"

/* Whether tracing stops on a branch to `ip`, in the walker's address space. */
bool pt_filters_exclude(struct walker *walker, uint64_t ip);

#endif
