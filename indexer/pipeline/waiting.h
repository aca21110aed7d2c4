/* Charges a thread's waits to its functions and their instructions. */
#ifndef INDEXER_PIPELINE_WAITING_H
#define INDEXER_PIPELINE_WAITING_H

#include "indexer/calls/stacks.h"
#include "indexer/decode/decoded_piece.h"

/* Takes from `pauses` the notes that come before a step. `first_index` is the section's. */
void follow_pauses(struct stacks *stacks, const struct decoded_piece *decoded,
                   struct list_part *pauses, uint32_t step, uint64_t first_index);

#endif
