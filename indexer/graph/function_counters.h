/* What one worker keeps for each function. Its nodes lead here, and calls/tracker.h counts here. */
#ifndef INDEXER_GRAPH_FUNCTION_COUNTERS_H
#define INDEXER_GRAPH_FUNCTION_COUNTERS_H

#include "indexer/graph/pair_counts.h"
#include "indexer/image/module.h"
#include "store/base/map.h"
#include "store/frame.h"
#include "store/rows.h"

/* What decides about a frame's jumps and its return. It is copied and compared as one word. */
struct frame_form {
    struct frame_shape shape;
    uint8_t pops; /* frames that a return ends; 0 if the stitcher has to decide */
} __attribute__((aligned(4)));

/* One function's costs since the last handover. Most calls are over before the clock moves, and
 * need only the first cache line. */
struct function_counter {
    uint32_t entries, first_entry, last_entry, active;
    uint32_t self, total, longest;
    uint32_t piece; /* the last that it ran in */
    uint64_t slowness_to_beat;
    uint64_t committed_slowness;          /* the function's own, when it was last looked at */
    struct function_counter *stub_target; /* the last one reported */
    struct frame_form when_called; /* the stitcher must see returns of setjmp and stack switches */
    uint8_t role;
    bool is_plt_stub;
    bool passed;      /* a return thunk has run */
    bool has_slowest; /* in this piece */

    struct function *function;
    uint64_t self_ns, total_ns, longest_ns;
    struct pair_sums tail_calls; /* of it, by the caller's counter */

    uint64_t slowest[SLOWEST_CALLS_KEPT]; /* slowest first */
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
