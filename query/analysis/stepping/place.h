/* Where a debugger can stand in a trace, and the order of such places across threads. */
#ifndef QUERY_ANALYSIS_STEPPING_PLACE_H
#define QUERY_ANALYSIS_STEPPING_PLACE_H

#include "query/engine/cursor.h"

/* Before an instruction. thread_end() is a place only if thread_last_place() gives it. */
struct place {
    const struct thread_row *thread; /* NULL for no place */
    uint64_t index;
    unsigned hidden; /* innermost inlined frames that the user has not stepped into */
};

struct place_view {
    struct call_stack stack; /* valid until the cursor is used again */
    uint64_t ip, tsc;
    uint32_t function;
    const struct source_location *location; /* of the instruction; may be NULL */
    const struct source_location *shown;    /* without the hidden frames */
};

/* All cursors here have with_stacks set. */
bool place_describe(struct cursor *cursor, struct place place, struct place_view *view,
                    struct error *error);

/* The last instruction; or the one after it, if an interrupt kept that from running, as in a crash,
 * and the store has it. Sets *interrupted_ip to that address in any case, or to UNKNOWN. */
bool thread_last_place(struct cursor *cursor, const struct thread_row *thread, struct place *place,
                       uint64_t *interrupted_ip, struct error *error);

/* Places are ordered by time, then by thread, then by index. */
struct place_order {
    uint64_t time;
    struct place place;
};

/* What ran before a thread's first time counts as running then; a thread without times, at 0. */
static inline uint64_t order_time(const struct thread_row *thread, uint64_t tsc)
{
    return tsc != UNKNOWN ? tsc : thread->first_tsc != UNKNOWN ? thread->first_tsc : 0;
}

bool place_order_of(struct cursor *cursor, struct place place, struct place_order *order,
                    struct error *error);
int place_order_compare(const struct place_order *a, const struct place_order *b);

/* The instructions of any thread that come after a place, or before it. */
bool span_beyond(struct store *store, const struct place_order *from,
                 const struct thread_row *thread, bool backward, struct span *span,
                 struct error *error);

/* The thread that runs first, or last. NULL if no instruction ran. */
const struct thread_row *outermost_thread(const struct store *store, bool first);

/* A POSITION, or "start". An amount, code or an index counts from `current`, which may be no place.
 * A time without a thread means the first instruction of any thread from then on. */
bool place_resolve(struct cursor *cursor, const char *position, struct place current,
                   struct place *place, struct error *error);

#endif
