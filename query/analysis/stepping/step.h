/* Steps within one thread, by line or by instruction. Calls are passed over by their ends, which
 * the index has for the long ones. docs/debugger.md has the rules. */
#ifndef QUERY_ANALYSIS_STEPPING_STEP_H
#define QUERY_ANALYSIS_STEPPING_STEP_H

#include "query/analysis/stepping/frame_call.h"
#include "query/analysis/stepping/place.h"

struct step {
    enum { STEP_IN, STEP_OVER, STEP_OUT, STEP_BACK } kind;
    bool by_instruction;
};

/* The step stays in `bounds`, which hold `*place` or end there. If it would leave them, it ends at
 * their first or last instruction, and sets *is_cut. */
bool step_within(struct cursor *cursor, struct call_finder *calls, struct step step,
                 const struct span *bounds, struct place *place, bool *is_cut, struct error *error);

#endif
