/* How many hits a target has before each index of a thread.
 *
 * The index knows that at some points: for calls at each stretch, and for instructions at each row
 * of running_counts. Only the part between two points is replayed, and each answer is a point for
 * the next question. */
#ifndef QUERY_ANALYSIS_STEPPING_HIT_COUNTS_H
#define QUERY_ANALYSIS_STEPPING_HIT_COUNTS_H

#include "query/engine/find.h"

struct hit_counts;

/* `target` must outlive the result. */
struct hit_counts *hit_counts_create(struct store *store, const struct target *target,
                                     const struct thread_row *thread, struct error *error);
void hit_counts_destroy(struct hit_counts *counts);

bool hits_before(struct hit_counts *counts, uint64_t index, uint64_t *hits, struct error *error);

/* `number` counts from 1. *index is UNKNOWN if there are fewer hits. */
bool index_of_hit(struct hit_counts *counts, uint64_t number, uint64_t *index, struct error *error);

/* Drops what is known to have no hit from the span's start, or with `backward` from its end.
 * *part is then the span up to the next point. */
bool skip_to_hits(struct hit_counts *counts, struct span *span, bool backward, struct span *part,
                  struct error *error);

#endif
