/* The stacks on which chunks open. They cost no replay, and are a sample of the whole trace. */
#ifndef QUERY_ANALYSIS_OPENING_STACKS_H
#define QUERY_ANALYSIS_OPENING_STACKS_H

#include "query/analysis/frames.h"

/* A frame, and through its parents a stack. Stacks share the frames that they have in common. */
struct opening_frame {
    const struct opening_frame *parent;
    const struct opening_frame *deepest_kept; /* itself, or its caller at the greatest depth */
    struct call call;                         /* with its depth */
};

/* Set the first two members, and zero the rest. */
struct opening_stacks {
    struct store *store;
    uint64_t levels; /* deeper frames are left out; at least 1 */
    struct map frames;
    struct arena memory;
};

/* Sets *top to the innermost frame that is no stub's, valid until the release; NULL for none. */
bool opening_stack(struct opening_stacks *stacks, const struct chunk_row *chunk,
                   const struct opening_frame **top, struct error *error);
void opening_stacks_release(struct opening_stacks *stacks);

#endif
