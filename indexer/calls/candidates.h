/* The suspended stacks that a switch may have come back to, and how later returns rule them out. */
#ifndef INDEXER_CALLS_CANDIDATES_H
#define INDEXER_CALLS_CANDIDATES_H

#include "indexer/calls/transfer.h"

enum { FRAMES_SEARCHED_FOR_SWITCH = 64 };

struct candidate {
    struct stacks *owner;
    struct stack *stack;
    size_t kept;  /* frames that remain at the arrival */
    size_t depth; /* and after the returns matched so far; 0 once they have passed all it knows */
};

struct candidates {
    struct candidate *data;
    size_t count, capacity;
};

void add_candidate(struct candidates *candidates, struct stacks *owner, struct stack *stack,
                   size_t depth);

/* The thread's own stacks that wait at the arrival. */
struct candidates find_waiting(const struct transfer *transfer);

/* Those that other threads had parked at `ip` by `ns`, which is unknown without times. */
void add_parked_elsewhere(const struct stacks *stacks, uint64_t ip, uint64_t ns,
                          struct candidates *candidates);

/* Those that waited where an ambiguous stack started. */
struct candidates find_forerunners(struct stacks *owner, const struct stack *ambiguous);

/* How many frames of a waiting stack remain where it goes on at `ip`; 0 if it does not. */
size_t depth_at_resumption(const struct stack *stack, uint64_t ip);

/* False if the candidate's next frame returns elsewhere. */
bool follow_return(struct candidate *candidate, uint64_t ip, bool from_trap);

/* Keeps those that fit the returns. Those that know all these frames are preferred to those that
 * merely do not disagree; the result says whether such are left out. */
bool narrow_down(struct candidates *candidates, const struct returns *returns);

/* An address can hold other code by now. */
void keep_running_in(struct candidates *candidates, uint32_t function);

/* Whether there are any, and all have the same frames. */
bool are_alike(const struct candidates *candidates);

/* Among stacks that are alike, the functions are certain, but not when each was entered. */
void doubt_all(const struct candidates *candidates);

static inline struct returns returns_from(const struct returns *returns, uint32_t first)
{
    struct returns rest = {0};
    for (uint32_t i = first; i < returns->count; i++)
        returns_add(&rest, returns->ips[i], returns->from_traps >> i & 1);
    return rest;
}

#endif
