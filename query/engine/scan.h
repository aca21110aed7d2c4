/* Replays a span, over as many chunks as it takes, and shows an observer what happens in it. */
#ifndef QUERY_ENGINE_SCAN_H
#define QUERY_ENGINE_SCAN_H

#include "query/engine/range.h"

/* Start with {.store = store}; one scan can run many spans, until scan_release(). */
struct scan {
    struct store *store;
    struct replay *replay; /* for the replay_ accessors in callbacks */
    struct span span;
    const struct replay_observer *observer;
    enum { SCAN_BEFORE, SCAN_INSIDE, SCAN_AFTER } phase;
    size_t frames_past_end;
    bool stopped;
};

/* The observer is called as replay.h describes, with these additions:
 * - `resume` opens the span, with the stack and time of its first instruction; frames entered right
 *   there (entry_index == span->first) get no `enter`. `suspend` closes it, after the `leave` of
 *   calls that end with it. An empty span gets neither.
 * - The first execution or batch can start before the span: skip span_skip() of its instructions.
 * The last is cut at the span's end.
 * - `event` gets those for which span_has_event() holds; some come before `resume` or after
 *   `suspend`.
 * - A span that ends past its thread also gets what is entered after the last instruction. */
bool scan_run(struct scan *scan, const struct span *span, const struct replay_observer *observer,
              struct error *error);

/* As scan_run(), but the span starts or ends exactly between two chunks, where what happens at one
 * index can lie on either side. `ordinal` is the chunk after that edge, and the span lies within
 * the chunk next to it. The opening frames of the first were all entered before it. */
bool scan_from_chunk(struct scan *scan, const struct span *span, uint64_t ordinal,
                     const struct replay_observer *observer, struct error *error);
bool scan_until_chunk(struct scan *scan, const struct span *span, uint64_t ordinal,
                      const struct replay_observer *observer, struct error *error);

/* The first index in the chunk that is inside an execution, where no time, event or change of stack
 * lies; UNKNOWN if there is none. */
bool scan_find_cut(struct scan *scan, const struct chunk_row *chunk, uint64_t *index,
                   struct error *error);

/* From a callback: makes scan_run() return true before the next execution, without `suspend`. */
void scan_stop(struct scan *scan);

/* In callbacks, use these rather than replay_stack() and replay_index(): they respect the span. */
struct call_stack scan_stack(const struct scan *scan);
uint64_t scan_index(const struct scan *scan);

/* Brings scan->replay to instruction `index`, which the thread must have. */
bool scan_seek(struct scan *scan, const struct thread_row *thread, uint64_t index,
               struct error *error);

/* The scan's replay, for a chunk on its own. */
struct replay *scan_replay(struct scan *scan);

void scan_release(struct scan *scan);

/* How many instructions of the execution that starts at `index` lie before the span. */
static inline unsigned span_skip(const struct span *span, uint64_t index)
{
    return index < span->first ? (unsigned)(span->first - index) : 0;
}

#endif
