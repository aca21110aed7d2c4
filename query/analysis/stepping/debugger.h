/* A moment of a trace that moves in both directions, as a debugger's user asks. One thread is
 * current, and the others follow its time. Whatever fails or is cancelled leaves it in place. */
#ifndef QUERY_ANALYSIS_STEPPING_DEBUGGER_H
#define QUERY_ANALYSIS_STEPPING_DEBUGGER_H

#include "query/analysis/stepping/breakpoint.h"
#include "query/analysis/stepping/step.h"
#include "query/engine/thread_state.h"

/* Why a movement ended. None is set after a whole step, or a jump. */
struct stop {
    vec(struct breakpoint *) breakpoints;
    uint64_t gap;            /* the index of one right before or after the place, or UNKNOWN */
    bool at_start, at_end;   /* of the thread */
    uint64_t interrupted_ip; /* as from thread_last_place() */
};

struct debugger {
    struct store *store;
    vec(struct breakpoint *) breakpoints; /* the caller's */
    bool runs_through_gaps;               /* steps stop at them even so */

    struct place place;
    uint64_t tsc; /* may be UNKNOWN */
    struct stop stop;

    struct cursor cursor;
    struct call_finder calls;
    struct map visits; /* by thread: where it was last current */
};

/* It has no place until the first jump. */
void debugger_start(struct debugger *debugger, struct store *store);
void debugger_release(struct debugger *debugger);

bool debugger_jump(struct debugger *debugger, struct place place, struct error *error);
/* To what place_resolve() takes. */
bool debugger_go_to(struct debugger *debugger, const char *position, struct error *error);

/* Makes the thread current. A breakpoint or gap of that thread ends the step early. */
bool debugger_step(struct debugger *debugger, const struct thread_row *thread, struct step step,
                   struct error *error);

/* To the nearest hit, gap or crash of any thread, or with `alone` of this one; else to the end. */
bool debugger_run(struct debugger *debugger, const struct thread_row *thread, bool alone,
                  bool backward, struct error *error);

/* Where any thread is now. It has no place before it has run, and once it has ended. Without
 * times, a thread stays where it was left. */
bool debugger_locate(struct debugger *debugger, const struct thread_row *thread,
                     struct place *place, enum thread_activity *activity, struct error *error);

#endif
