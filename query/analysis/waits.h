/* What a window of time holds of the waits around its instructions. */
#ifndef QUERY_ANALYSIS_WAITS_H
#define QUERY_ANALYSIS_WAITS_H

#include "query/engine/cursor.h"
#include "store/waits.h"

/* A window of time also holds time before its first instruction, and after a thread's last event.
 * Each passes after one instruction, which is itself outside the window or counted already. */
struct window_wait {
    struct span after;   /* that instruction, with the window of the time that counts */
    uint64_t closing_ns; /* the last stack stays at least until then */
};

struct window_waits {
    struct window_wait data[2];
    size_t count;
};

/* `trace_end` is store_last_tsc(). This moves the cursor. */
bool window_waits(struct cursor *cursor, const struct span *span, uint64_t trace_end,
                  struct window_waits *waits, struct error *error);

/* Visits those of each span in turn, with a scan to replay them. */
typedef bool window_wait_visitor(void *context, struct scan *scan, const struct window_wait *wait,
                                 struct error *error);
bool range_each_window_wait(struct store *store, const struct range *range,
                            window_wait_visitor *visit, void *context, struct error *error);

#endif
