/* The calls of a range from the longest down, incomplete ones too.
 *
 * A call without a row lies within one chunk, so it is no longer than that chunk. The longest calls
 * therefore come from the rows alone, and a chunk is replayed only once the listing is down to it.
 */
#ifndef QUERY_ENGINE_LONGEST_H
#define QUERY_ENGINE_LONGEST_H

#include "query/engine/calls.h"

struct longest_reader;

/* By duration, with calls that have none last, or else by instructions. `range` must outlive it. */
struct longest_reader *longest_open(struct store *store, const struct range *range,
                                    struct call_filter filter, bool by_time, struct error *error);

/* As calls_next() and calls_close(). */
bool longest_next(struct longest_reader *reader, const struct call **call, struct error *error);
void longest_close(struct longest_reader *reader);

#endif
