/* Counts a target's hits in a span by replaying chunks, on all workers. */
#ifndef QUERY_ANALYSIS_STEPPING_HIT_REPLAY_H
#define QUERY_ANALYSIS_STEPPING_HIT_REPLAY_H

#include "query/engine/find.h"

struct hit_replay {
    struct store *store;
    const struct target *target;
    struct span span;
    bool backward;
    uint64_t wanted; /* it stops at this hit, counted from 1; UNKNOWN counts all */

    uint64_t count;
    uint64_t index; /* of the wanted hit, or UNKNOWN */
};

/* A chunk's last instruction can enter a call, whose index is then past the chunk. */
static inline uint64_t chunk_hits_end(const struct target *target, const struct chunk_row *chunk)
{
    return chunk->first_index + chunk->instructions + (target->kind == TARGET_ENTRIES);
}

static inline bool chunk_may_hit(const struct target *target, const struct chunk_row *chunk,
                                 const struct span *span)
{
    return chunk->first_index < span->end && chunk_hits_end(target, chunk) > span->first;
}

/* Fills an empty list with the chunks that can have a hit, in the order of the search. */
bool hit_replay_chunks(const struct hit_replay *search, struct id_list *ordinals,
                       struct error *error);

/* Sets `count` and `index`. */
bool hit_replay_run(struct hit_replay *search, const uint64_t *ordinals, size_t count,
                    struct error *error);

#endif
