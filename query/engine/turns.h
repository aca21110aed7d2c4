/* Steps through the spans of a range: one after another, or taking turns in order of time. */
#ifndef QUERY_ENGINE_TURNS_H
#define QUERY_ENGINE_TURNS_H

#include "query/engine/cursor.h"

/* A span and how far it has been read. Its places are its instructions and its end, where events
 * can be. */
struct turn {
    const struct span *span;
    struct cursor cursor; /* at the next place */
    uint64_t steps;
    uint64_t time; /* of that place; before the first step, a bound on it */
};

/* Fill in the first members, and zero the rest. */
struct turns {
    struct store *store;
    const struct range *range;
    bool reverse, by_time, with_stacks;
    uint64_t expected_steps;

    struct turn *all;
    vec(struct turn *) waiting; /* the next is the last */
    size_t open_cursors;
};

/* Sets *turn to the span whose place comes next; NULL after the last. */
bool turns_next(struct turns *turns, struct turn **turn, struct error *error);

/* Moves on by one place. Returns 1 if it is still this span's turn, 0 if not, and -1 on failure. */
int turns_step(struct turns *turns, struct turn *turn, struct error *error);

/* How many spans have not been begun. */
size_t turns_untouched(const struct turns *turns);

void turns_release(struct turns *turns);

static inline bool turn_has_instruction(const struct turn *turn)
{
    return turn->cursor.index != turn->span->end;
}

#endif
