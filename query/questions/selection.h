/* Which calls a question is about: a function's, or the spans between two targets; and under what.
 */
#ifndef QUERY_QUESTIONS_SELECTION_H
#define QUERY_QUESTIONS_SELECTION_H

#include "query/analysis/latency.h"
#include "query/engine/inlining.h"

// clang-format off
#define UNDER_OPTION \
    {"under", OPTION_TEXT, "FUNCTION", "only while this function is on the stack", 0}
#define MARKER_OPTIONS \
    {"start", OPTION_TEXT, "TARGET", "instead of calls, take the spans from here, as in find", 0}, \
    {"stop", OPTION_TEXT, "TARGET", "to where this runs next in the same thread", 0}
#define WAIT_COLUMNS \
    {"running_ns", COLUMN_INTEGER, IF_KNOWN}, {"kernel_ns", COLUMN_INTEGER, IF_KNOWN}, \
    {"switched_out_ns", COLUMN_INTEGER, IF_KNOWN}
// clang-format on

/* For WAIT_COLUMNS. All are null if the duration or the waits are UNKNOWN. */
struct wait_cells {
    struct cell of[3];
};

struct wait_cells split_duration(uint64_t ns, struct waits waits);
#define WAIT_CELLS(split) (split).of[0], (split).of[1], (split).of[2]

/* Start with it zeroed. It must not move. */
struct selection {
    struct function_set functions, under;
    struct markers markers;
    char *name; /* the function's, or "START to STOP" */
    /* Has the range, the functions or markers, and `under`; it is not split. */
    struct latency_request request;
};

/* Reads the options above. `function` may be NULL. This can make inquiry->store a view. */
bool selection_read(struct inquiry *inquiry, const char *function, struct selection *selection,
                    struct error *error);
void selection_release(struct selection *selection);

#endif
