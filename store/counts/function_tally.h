/* One worker's part of functions.h: what the functions did in a few chunks of one stretch. */
#ifndef STORE_COUNTS_FUNCTION_TALLY_H
#define STORE_COUNTS_FUNCTION_TALLY_H

#include "store/counts/functions.h"
#include "store/counts/meter.h"

struct function_part {
    uint32_t function;
    struct costs costs;
    struct replayed_stretch stretch; /* its maxima leave out the calls that have rows */
};

struct tally_piece {
    const struct thread_row *thread;
    struct summary_point from, to;
    bool is_last; /* of its thread */
    /* Where the replay starts: earlier, since the piece may start in a gap or a wait. */
    uint64_t first_replayed;
    uint64_t tsc; /* at the end of the chunk before */

    vec(struct function_part) parts;
    vec(struct placed_block) reached; /* without regions */
};

/* In the order of slowness, thread and index. */
struct slowest_calls {
    size_t count;
    struct call calls[SLOWEST_CALLS_KEPT];
};

void slowest_calls_offer(struct slowest_calls *slowest, const struct call *call);

struct function_account {
    struct function_part part;    /* of the current piece; its function is 0 until it is touched */
    size_t frames;                /* on the stack now: a recursive function is counted once */
    struct reading since;         /* when the first of them came */
    struct slowest_calls slowest; /* of all pieces */
};

/* Start with {.store = store}. */
struct function_tally {
    struct store *store;
    bool lists_reached;
    struct map accounts; /* by function */
    struct map reached;  /* the blocks that a piece has listed */
    struct arena arena;

    struct replay *replay;
    struct tally_piece *piece;
    uint64_t chunk_bit;
    bool opens; /* the chunk starts a slice */
    struct cost_meter meter;
    vec(struct function_account *) stack;
    vec(struct function_account *) touched;
};

bool tally_piece(struct function_tally *tally, struct replay *replay, struct tally_piece *piece,
                 struct error *error);
void function_tally_release(struct function_tally *tally);

#endif
