/* A trace as stays on source lines. A stay ends at another line, another frame, a gap, or another
 * thread's turn. An instruction without a line belongs to the line before it in its frame; a run of
 * functions without any lines is one stay. */
#ifndef QUERY_ANALYSIS_STAYS_H
#define QUERY_ANALYSIS_STAYS_H

#include "query/engine/turns.h"

struct stay {
    const struct thread_row *thread;
    uint64_t index, tsc; /* of its first instruction */
    uint64_t instructions;
    size_t depth;                           /* of its frame, from 0 */
    uint32_t function;                      /* without lines: the outermost that is no stub */
    const struct source_location *location; /* may be NULL */
    /* Instead of instructions: a gap, or the interrupt that ended the thread, as a crash does. The
     * latter has the place of the instruction that could not run, if the store has it. */
    bool is_event;
    enum event_kind event;
};

struct stay_reader {
    void *context;
    bool (*visit)(void *context, const struct stay *stay); /* false ends the listing */
};

/* `turns` has with_stacks. Sets *last to the turn in which the reader stopped, or NULL. */
bool stays_list(struct turns *turns, struct stay_reader reader, struct turn **last,
                struct error *error);

#endif
