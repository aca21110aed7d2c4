/* The call stack over time, as strictly nested parts, in memory that follows the stack's depth.
 *
 * A part is a call for as long as its stack runs: it ends early, and another goes on later, at a
 * stack switch or a gap that loses the stack. The span's ends cut parts too. Every part has an
 * instruction, and each instruction is in exactly one part of depth 0. PLT stubs and thunks get no
 * part: their instructions count as the caller's own. */
#ifndef QUERY_ANALYSIS_CALL_PARTS_H
#define QUERY_ANALYSIS_CALL_PARTS_H

#include "query/analysis/waits.h"
#include "query/engine/scan.h"

struct cost {
    uint64_t instructions, ns;
};

struct call_part {
    uint64_t index, ns;   /* `ns` is that of the last timing packet */
    uint64_t entry_index; /* the call's position */
    uint32_t function, depth;
    uint8_t kind; /* enum frame_kind */
    bool begins;  /* the call is entered here */

    /* Known when it closes. Time counts only inside a window of time, and not in gaps; it is 0
     * unless thread_has_ns(). */
    bool completes;     /* a complete call ends here; with `begins`, the part is all of it */
    struct cost total;  /* it ends before index + total.instructions */
    struct waits waits; /* within total.ns */
};

/* Any callback may be NULL, and may call scan_stop(). They come in the order of the trace. */
struct part_observer {
    void *context;
    void (*open)(void *context, const struct call_part *part);
    void (*close)(void *context, const struct call_part *part);
    void (*event)(void *context, const struct event *event);
    /* The time has changed, from instruction `index` on. */
    void (*time)(void *context, uint64_t index, uint64_t ns);
    /* As in scan.h, for instructions that are in a part. */
    void (*execute)(void *context, const struct placed_block *at, uint64_t index, unsigned count);
    /* A call that has no row has ended, however many parts it took. */
    void (*call)(void *context, const struct call *call);
    /* As in replay.h: it stands for all of the above but `event`, over a run of instructions in
     * which some part is open throughout. A BATCH_ENTER opens a part that begins, and a BATCH_LEAVE
     * closes one that holds no waits. The parts that stay open get their `close` later. */
    void (*batch)(void *context, const struct replay_batch *batch);
    /* Stubs get parts after all, and a BATCH_STUB is a whole one. This needs `open`. */
    bool with_stubs;
};

bool parts_of_span(struct scan *scan, const struct span *span, const struct part_observer *observer,
                   struct error *error);

/* The stack during a wait. Its parts alone have no instruction, and none of them begins. */
bool parts_of_wait(struct scan *scan, const struct window_wait *wait,
                   const struct part_observer *observer, struct error *error);

/* Only that call, at depth 0, and its callees. Nothing is open while other stacks run. A call of
 * function 0 stands for all that ran in its span. */
bool parts_of_call(struct scan *scan, const struct call *call, const struct part_observer *observer,
                   struct error *error);

/* The same for a piece of the call's span. */
bool parts_of_call_in(struct scan *scan, const struct call *call, const struct span *span,
                      const struct part_observer *observer, struct error *error);

static inline void cost_add(struct cost *sum, struct cost more)
{
    sum->instructions += more.instructions;
    sum->ns += more.ns;
}

static inline struct cost cost_less(struct cost whole, struct cost part)
{
    return (struct cost){whole.instructions - part.instructions, whole.ns - part.ns};
}

#endif
