/* Decodes pieces on several threads, a little ahead of the one thread that collects them. */
#ifndef INDEXER_PIPELINE_WORKERS_H
#define INDEXER_PIPELINE_WORKERS_H

#include "indexer/decode/decoded_piece.h"
#include "indexer/graph/blocks.h"
#include "indexer/pipeline/plan.h"

/* A piece whose decoder has crashed this often is recorded as a gap instead. */
enum { CRASHES_BEFORE_GIVING_UP = 2 };

struct workers;

/* Decodes the plan's pieces from `first` on. With one job, all happens in workers_collect(). */
struct workers *workers_start(const struct recording *recording, struct blocks *blocks,
                              const struct plan *plan, size_t first, unsigned jobs);
void workers_stop(struct workers *workers);

/* Waits for the next piece in order. The caller releases the decoded piece, also after a failure.
 */
bool workers_collect(struct workers *workers, struct decoded_piece *decoded, struct error *error);

/* Decodes any one piece on the calling thread; `as_gap` gives it up without trying. */
bool workers_decode(struct workers *workers, size_t piece, bool as_gap, struct held_times held,
                    struct decoded_piece *decoded, struct error *error);

/* The piece that the calling thread is decoding, or SIZE_MAX. Safe in a signal handler. */
size_t piece_in_progress(void);

#endif
