/* Positions that count from another, or that name code: +10us, end-50, parse+0x10. */
#ifndef QUERY_ENGINE_RELATIVE_H
#define QUERY_ENGINE_RELATIVE_H

#include "query/engine/range.h"

/* Rewrites such a position as an index or a time; any other, or NULL, stays as it is. The result is
 * the caller's to free. Without a position of its own to count from, it counts from `anchor`, or
 * else from the nearer end of the trace. Code means where it first ran, from `anchor` on. */
bool position_make_absolute(struct store *store, const char *position, const char *thread,
                            const char *anchor, char **absolute, struct error *error);

/* Whether it is a position plus or minus an amount, and whether it is an amount alone, in that
 * direction. Both take NULL too. */
bool position_is_relative(const char *position);
bool position_needs_anchor(const char *position, bool backward);

#endif
