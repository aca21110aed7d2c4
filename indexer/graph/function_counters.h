/* What one worker keeps for each function. Its nodes lead here, and calls/tracker.h counts here. */
#ifndef INDEXER_GRAPH_FUNCTION_COUNTERS_H
#define INDEXER_GRAPH_FUNCTION_COUNTERS_H

#include "indexer/graph/pair_counts.h"
#include "indexer/image/module.h"
#include "store/base/map.h"
#include "store/rows.h"

/* One function's costs since the last handover. What every call needs comes first, in one cache
 * line. */
struct function_counter {
    uint32_t entries, last_entry, active;
    uint32_t self, total, longest;
    uint64_t self_ns, total_ns, longest_ns;
    uint64_t slowness_to_beat;
    uint8_t role;
    bool forwards;
    bool returns_plainly; /* not setjmp or a stack switch, whose returns the stitcher must see */
    bool is_plt_stub;

    bool passed; /* a return thunk has run */

    struct pair_sums tail_calls; /* of it, by the caller's counter */

    uint32_t first_entry;
    struct function *function;
    struct function_counter *stub_target; /* the last one reported */
    /* The slowest calls in this piece, slowest first. */
    uint64_t piece, slowest[SLOWEST_CALLS_KEPT];
};

struct function_counters {
    struct map by_function;
    struct arena arena;
};

struct function_counter *counter_of(struct function_counters *counters, struct function *function);
void function_counters_release(struct function_counters *counters);

/* The name that a PLT stub stands for, which the caller frees; NULL for any other function. */
char *stub_target_name(const struct function *function);

#endif
