/* Tells, without replaying it, that a chunk has nothing for someone who wants only long calls. */
#ifndef QUERY_ANALYSIS_SIEVE_H
#define QUERY_ANALYSIS_SIEVE_H

#include "query/analysis/slices.h"

struct landmark {
    uint64_t thread, index;
};

/* Set the first two members, and zero the rest. */
struct sieve {
    struct store *store;
    struct cost least; /* a call must reach both */

    bool loaded;
    vec(struct landmark) landmarks; /* gaps, and long calls that outlive their chunk; in order */
};

/* A chunk is dull if no long call starts in it, it has no gap, and it ends on the stack on which it
 * began. */
bool sieve_is_dull(struct sieve *sieve, const struct chunk_row *chunk, bool *dull,
                   struct error *error);
void sieve_release(struct sieve *sieve);

#endif
