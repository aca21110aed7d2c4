/* The time in which a thread does not run: what it waits in, and what a window holds of it. */
#ifndef QUERY_ANALYSIS_WAITS_H
#define QUERY_ANALYSIS_WAITS_H

#include "query/engine/cursor.h"

/* Parts of a duration. The rest of it is running, as far as the trace tells. */
struct waits {
    uint64_t kernel_ns; /* in a system call or an interrupt that is not traced */
    uint64_t switched_out_ns;
};

static inline void waits_add(struct waits *sum, struct waits more)
{
    sum->kernel_ns += more.kernel_ns;
    sum->switched_out_ns += more.switched_out_ns;
}

static inline struct waits waits_less(struct waits whole, struct waits part)
{
    return (struct waits){whole.kernel_ns - part.kernel_ns,
                          whole.switched_out_ns - part.switched_out_ns};
}

/* Tells the two apart as thread_state_at() does. Start with it zeroed. */
struct wait_meter {
    struct waits sum;
    bool trapped, disabled, switched_out; /* since the last instruction */
};

/* `last` is the block that has just run to its end, or NULL. */
static inline void wait_meter_run(struct wait_meter *meter, const struct block *last)
{
    meter->trapped = last && last->class == CLASS_FAR_CALL;
    meter->disabled = meter->switched_out = false;
}

void wait_meter_event(struct wait_meter *meter, enum event_kind kind);
/* For time that is not a gap's. */
void wait_meter_pass(struct wait_meter *meter, uint64_t ns);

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

#endif
