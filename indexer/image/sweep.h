/* What reading instructions one after another tells about code that nothing describes. */
#ifndef INDEXER_IMAGE_SWEEP_H
#define INDEXER_IMAGE_SWEEP_H

#include "indexer/image/contents.h"

struct offsets {
    uint64_t *data;
    size_t count, capacity;
};

/* Adds the targets of the direct calls in `range`, in no order. */
void sweep_calls(const struct module_contents *contents, struct interval range, enum isa isa,
                 struct offsets *targets);

/* Fills `starts` with where functions start in `range`, in order and beginning with its start:
 * at the sorted `targets` of calls, and at code that the function before cannot reach. */
void sweep_functions(const struct module_contents *contents, struct interval range, enum isa isa,
                     const struct offsets *targets, struct offsets *starts);

bool sweep_is_padding(const struct module_contents *contents, struct interval range, enum isa isa);

/* Whether code in `from` jumps into `to`, other than as a tail call would. */
bool sweep_jumps_into(const struct module_contents *contents, struct interval from, enum isa isa,
                      struct interval to);

#endif
