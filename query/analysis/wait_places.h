/* At which instructions the waits of a range were. */
#ifndef QUERY_ANALYSIS_WAIT_PLACES_H
#define QUERY_ANALYSIS_WAIT_PLACES_H

#include "store/reader.h"
#include "store/span.h"

struct waiting_instruction {
    const struct block *block;
    unsigned instruction;
    struct waits waits;
};

struct waiting_instructions {
    struct waiting_instruction *data;
    size_t count, capacity;
};

/* Fills an empty list, in which an instruction can be several times. These are the waits that
 * range_costs() gives the blocks' functions, but for the few whose place is not known. */
bool range_waiting_instructions(struct store *store, const struct range *range,
                                struct waiting_instructions *list, struct error *error);

#endif
