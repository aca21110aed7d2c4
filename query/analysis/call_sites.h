/* Who called whom in a range, from where, and at what cost. The answer comes from the index, and by
 * replay where it has no rows.
 *
 * A site stands for all frames of `callee` that lie directly over a frame of `caller` and have the
 * same kind and return address.
 * - `calls` counts those entered in the range, so a callee's sites add up to its entries.
 * - `instructions` and `ns` are what passes in the range while such a frame is on the running
 * stack, callees included. A call that starts before the range or ends after it, or never, counts
 * with its part inside; so a site can have costs and no calls.
 * - Each frame counts by itself, as in callgrind: under recursion, an instruction counts once for
 *   each level, and the sum can pass the callee's total.
 * - Time counts from the range's first instruction to the end of its window, and not in gaps.
 * - A stub hands its frame to what it jumps to. A call through the PLT is therefore two sites with
 *   one caller and place: the stub's, with the stub's own cost, and the target's. */
#ifndef QUERY_ANALYSIS_CALL_SITES_H
#define QUERY_ANALYSIS_CALL_SITES_H

#include "store/reader.h"
#include "store/span.h"

struct call_site_count {
    uint32_t caller; /* 0 for the outermost frame of a stack */
    uint32_t callee;
    enum frame_kind kind;
    /* The place, which a tail call, an interrupt and an outermost frame lack. */
    uint32_t module;           /* the caller's, or 0 */
    uint64_t return_offset;    /* just after the call; may be UNKNOWN */
    const struct block *block; /* whose last instruction is the call; NULL if that is not traced */

    uint64_t calls, instructions;
    uint64_t ns; /* UNKNOWN if none of the site's threads has times */
};

/* Release it with vec_free(). */
struct call_site_counts {
    struct call_site_count *data;
    size_t count, capacity;
};

/* Fills an empty list, by caller, place, callee and kind, with the sums over the range's threads.
 */
bool range_call_sites(struct store *store, const struct range *range, struct call_site_counts *list,
                      struct error *error);

#endif
