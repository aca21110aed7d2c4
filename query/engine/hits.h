/* Where any of several targets ran, in order of time. A target is what target_parse() takes, or
 * ptwrite=VALUE: the instruction that wrote that value into the trace. */
#ifndef QUERY_ENGINE_HITS_H
#define QUERY_ENGINE_HITS_H

#include "query/engine/find.h"
#include "query/engine/question.h"

enum { MAX_TARGETS = 64 };

/* Start with {store, range, reverse}, and add the targets. Close it even after a failure. */
struct hits {
    struct store *store;
    const struct range *range;
    bool reverse;
    bool line_starts; /* as in struct target */
    vec(struct hit_source *) sources;
    uint64_t targets; /* a bit for each that is at the current hit, in the order of their adding */
};

/* Functions are looked up by inquiry_find_functions(). */
bool hits_add(struct hits *hits, struct inquiry *inquiry, const char *target, struct error *error);

/* Sets *hit, valid until the next call; NULL after the last. An instruction comes once. */
bool hits_next(struct hits *hits, const struct hit **hit, struct error *error);

void hits_close(struct hits *hits);

#endif
