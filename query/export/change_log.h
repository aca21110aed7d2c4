/* The changes of the call stack in a piece of a range, written down so that one thread can follow
 * what many have replayed. A call that the piece's ends cut is neither closed nor opened there. */
#ifndef QUERY_EXPORT_CHANGE_LOG_H
#define QUERY_EXPORT_CHANGE_LOG_H

#include "query/analysis/call_parts.h"

enum { ADVANCE_BITS = 27 };

/* Nearly all changes are the entry of a call or the end of a complete one, and fit in this. */
struct change {
    uint32_t function;
    unsigned advance : ADVANCE_BITS; /* instructions since the change before */
    unsigned frame_kind : 3;
    enum { CHANGE_ENTER, CHANGE_RETURN, CHANGE_RARE } kind : 2;
};

struct rare_change {
    enum { RARE_SPAN_START, RARE_SPAN_END, RARE_ADVANCE, RARE_OPEN, RARE_CLOSE, RARE_EVENT } kind;
    uint64_t index;
    union {
        const struct span *span;
        struct call_part part;
        struct event event; /* a gap or a context switch */
    };
};

/* A zeroed log is empty. */
struct change_log {
    vec(struct change) changes;
    vec(struct rare_change) rare; /* one for each CHANGE_RARE */
    uint64_t too_deep;            /* parts that it leaves out */
};

/* Adds `span`, which is `whole` or a piece of it, down to `max_depth` levels. */
bool change_log_add(struct change_log *log, struct scan *scan, const struct span *span,
                    const struct span *whole, uint64_t max_depth, struct error *error);
void change_log_release(struct change_log *log);

#endif
