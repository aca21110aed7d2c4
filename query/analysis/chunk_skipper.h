/* Tells, without replaying it, that a chunk has nothing for someone who wants only long calls. */
#ifndef QUERY_ANALYSIS_CHUNK_SKIPPER_H
#define QUERY_ANALYSIS_CHUNK_SKIPPER_H

#include "query/analysis/call_parts.h"

struct needed_position {
    uint64_t thread, index;
};

/* Set the first two members, and zero the rest. */
struct chunk_skipper {
    struct store *store;
    struct cost least; /* a call must reach both */

    bool loaded;
    vec(struct needed_position)
        needed; /* gaps, and long calls that outlive their chunk; in order */
};

/* A chunk may be skipped if no long call starts in it, it has no gap, and it ends on the stack on
 * which it began. */
bool skipper_may_skip(struct chunk_skipper *skipper, const struct chunk_row *chunk, bool *skip,
                      struct error *error);
void skipper_release(struct chunk_skipper *skipper);

#endif
