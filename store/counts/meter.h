/* What the replays that add up costs share: the time that counts, and which frames are calls. */
#ifndef STORE_COUNTS_METER_H
#define STORE_COUNTS_METER_H

#include "store/replay.h"

struct reading {
    uint64_t index, ns;
};

struct cost_meter {
    struct reading now;   /* its time is only what has counted */
    uint64_t ns, lost_ns; /* of the replay, when it was last looked at */
    size_t slots_seen;    /* in this chunk */
};

/* Time counts once it is known, up to `last_tsc`, and not in gaps. */
static inline void meter_advance(struct cost_meter *meter, const struct replay *replay,
                                 const struct clock *clock, uint64_t last_tsc)
{
    uint64_t tsc = replay_tsc(replay), lost_ns = replay_lost_ns(replay);
    uint64_t ns = tsc == UNKNOWN ? 0 : clock_ns(clock, MIN_OF(tsc, last_tsc));
    if (meter->ns && ns > meter->ns)
        meter->now.ns += ns - meter->ns - MIN_OF(lost_ns - meter->lost_ns, ns - meter->ns);
    meter->now.index = replay_index(replay);
    meter->ns = ns;
    meter->lost_ns = lost_ns;
}

/* A slice's opening stack is there before its first instruction, and that time is not the slice's.
 * Where this holds, call meter_skip() for each time at the thread's first index. */
static inline bool opens_slice(struct store *store, const struct thread_row *thread,
                               const struct chunk_row *chunk)
{
    return chunk->first_index == thread->first_index && chunk->frame &&
           store_meta_number(store, "is_slice") == 1;
}

static inline void meter_skip(struct cost_meter *meter, const struct replay *replay,
                              const struct clock *clock)
{
    meter->ns = 0;
    meter_advance(meter, replay, clock, UNKNOWN);
}

/* After a switch of stacks: how many innermost frames may have been entered without an `enter`. A
 * new stack comes with its root, over the frames that later returns reveal. A thread's first can be
 * a slice's, which has more. */
static inline size_t meter_new_frames(struct cost_meter *meter, const struct replay *replay,
                                      const struct thread_row *thread)
{
    size_t slot = replay_slot(replay);
    if (slot < meter->slots_seen)
        return 0;
    meter->slots_seen = slot + 1;
    return slot == 1 && replay_index(replay) == thread->first_index ? SIZE_MAX : 1;
}

#endif
