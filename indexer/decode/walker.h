/* Takes what a decoder finds, in execution order, and turns it into sections for the stitcher:
 * it follows the block graph, codes the path and tracks calls. One walker a worker thread.
 *
 * A decoder alternates walker_arrive() and walker_execute(). Every other function that takes a
 * position (stop, interrupt, event, gap) applies to the place reached so far. */
#ifndef INDEXER_DECODE_WALKER_H
#define INDEXER_DECODE_WALKER_H

#include "indexer/input/recording.h"

struct walker;

/* Later execution belongs to this thread, and is looked up in its address space. A piece starts
 * with its buffer's owner. */
void walker_set_thread(struct walker *walker, struct thread_ref thread);

/* The time from here on. Steps backwards are counted and ignored. */
void walker_set_time(struct walker *walker, uint64_t tsc);

/* Copies up to `size` bytes of the current address space; returns how many there are. */
size_t walker_read(struct walker *walker, uint64_t address, uint8_t *out, size_t size);

/* Changes whenever walker_read() may give other bytes than before. */
uint64_t walker_code_version(const struct walker *walker);

/* The next instruction is at `ip`. If the last one executed was a branch, this is where it led,
 * and `taken` says whether it was taken. If it is simply the next address, nothing changes.
 * False, after recording a missing_code gap, if there is no code there. */
bool walker_arrive(struct walker *walker, uint64_t ip, enum isa isa, bool taken);

/* Executes `count` instructions at consecutive addresses, from the place reached. Branches before
 * the last count as not taken. False, after recording a gap, if the code ends before that. */
bool walker_execute(struct walker *walker, uint64_t count);

/* Tracing ends here for now, with nothing of the traced code lost: it is disabled, or the
 * piece ends. The next arrival resumes. */
void walker_stop(struct walker *walker);

/* An interrupt or exception strikes here, and the next arrival is its handler, if that is traced.
 * Arrive at the interrupted instruction first, if its address is known. Records the event, with an
 * exception_code() or UNKNOWN. */
void walker_interrupt(struct walker *walker, uint64_t ip, uint64_t code);

/* Records an event that is no gap; `ip` and `value` may be UNKNOWN. The transaction events also
 * save and restore the call stack, and an exception return makes the last branch one. */
void walker_event(struct walker *walker, enum event_kind kind, uint64_t ip, uint64_t value);

/* Records a gap: no call or branch is inferred across it. */
void walker_gap(struct walker *walker, enum event_kind kind, uint64_t ip, uint64_t value,
                const char *format, ...) __attribute__((format(printf, 5, 6)));

#endif
