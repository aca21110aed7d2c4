/* What a timeline shows of a range: calls, cut wherever their thread stops, and what stopped it. */
#ifndef QUERY_EXPORT_MARKS_H
#define QUERY_EXPORT_MARKS_H

#include "query/engine/range.h"

enum axis { AXIS_TIME, AXIS_INSTRUCTIONS };

/* Viewers know only time, and trace-event JSON counts in microseconds. */
enum { NS_PER_INSTRUCTION = 1000 };

enum mark_kind { MARK_OF_CALL, MARK_OF_SWITCH, MARK_OF_GAP };

struct timeline_mark {
    uint64_t begin, end; /* in nanoseconds on the axis */
    uint64_t index;
    uint64_t count;       /* a call's instructions, or the gaps that the mark stands for */
    uint64_t entry_index; /* of the call */
    uint32_t thread, function, depth;
    uint8_t kind;
    uint8_t detail; /* a call's enum frame_kind, or a gap's enum event_kind */
    bool complete;  /* it is all of a complete call */
};

/* Gets the marks in the order in which they end, so callees before their callers, and without a
 * depth. The members may change during a visit. */
struct mark_receiver {
    void *context;
    void (*visit)(void *context, const struct timeline_mark *mark);

    /* Calls that do not reach these are only counted. */
    uint64_t max_depth, min_duration, min_instructions, threshold;
    uint64_t too_deep, too_short, below_threshold;
};

/* With `whole_calls`, a context switch cuts no call. */
bool range_marks(struct store *store, const struct range *range, enum axis axis, bool whole_calls,
                 struct mark_receiver *receiver, struct error *error);

#endif
