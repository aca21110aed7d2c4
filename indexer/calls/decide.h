/* Decides what each irregular transfer does to a thread's stacks. docs/stacks.md has the rules. */
#ifndef INDEXER_CALLS_DECIDE_H
#define INDEXER_CALLS_DECIDE_H

#include "indexer/calls/stacks.h"

/* Applies one step of a section that starts at `first_index`. The steps up to `end` follow it, and
 * can show which stack has resumed. */
void decide_step(struct stacks *stacks, const struct call_log *log, const struct step *step,
                 const struct step *end, uint64_t first_index);

#endif
