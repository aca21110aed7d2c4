/* The time in which a thread does not run. The indexer, replay and the analyses all tell it by
 * these rules, from the last instruction and the events since. */
#ifndef STORE_WAITS_H
#define STORE_WAITS_H

#include "store/base/alloc.h"
#include "store/model.h"

/* Parts of a duration. The rest of it is running, as far as the trace tells. */
struct waits {
    uint64_t kernel_ns; /* in a system call or an interrupt that is not traced */
    uint64_t switched_out_ns;
};

#define UNKNOWN_WAITS ((struct waits){UNKNOWN, UNKNOWN})

static inline void waits_add(struct waits *sum, struct waits more)
{
    sum->kernel_ns += more.kernel_ns;
    sum->switched_out_ns += more.switched_out_ns;
}

static inline uint64_t waits_sum(struct waits waits)
{
    return waits.kernel_ns + waits.switched_out_ns;
}

static inline struct waits waits_less(struct waits whole, struct waits part)
{
    return (struct waits){whole.kernel_ns - part.kernel_ns,
                          whole.switched_out_ns - part.switched_out_ns};
}

/* Tells the two apart as thread_state_at() does. Start with it zeroed. */
struct wait_meter {
    bool trapped, disabled, switched_out; /* since the last instruction */
};

/* `last` is the block that has just run to its end, or NULL. */
static inline void wait_meter_run(struct wait_meter *meter, const struct block *last)
{
    meter->trapped = last && last->class == CLASS_FAR_CALL;
    meter->disabled = meter->switched_out = false;
}

static inline bool event_concerns_wait(enum event_kind kind)
{
    return kind == EVENT_INTERRUPT || kind == EVENT_DISABLED || kind == EVENT_ENABLED ||
           kind == EVENT_SWITCH_IN || kind == EVENT_SWITCH_OUT;
}

static inline void wait_meter_event(struct wait_meter *meter, enum event_kind kind)
{
    if (kind == EVENT_INTERRUPT)
        meter->trapped = true;
    else if (event_concerns_wait(kind))
        meter->switched_out = kind == EVENT_SWITCH_OUT;
    if (kind == EVENT_DISABLED || kind == EVENT_ENABLED)
        meter->disabled = kind == EVENT_DISABLED;
}

static inline bool wait_meter_waits(const struct wait_meter *meter)
{
    return meter->switched_out || (meter->disabled && meter->trapped);
}

static inline struct waits waits_of_kind(bool switched_out, uint64_t ns)
{
    return (struct waits){switched_out ? 0 : ns, switched_out ? ns : 0};
}

/* Where a thread stands between two instructions: at the one that is held up, or else the last. */
struct wait_place {
    uint64_t offset; /* of the block */
    uint32_t module;
    uint32_t function; /* 0 if the place is not known */
    uint8_t isa, instruction;
};

/* What is known of the time before instruction `index`. */
struct pause_state {
    uint64_t index;
    struct wait_meter meter;
    struct wait_place place;
};

/* Forgets what an earlier pause was like. */
static inline void pause_move(struct pause_state *pause, uint64_t index)
{
    if (pause->index != index)
        *pause = (struct pause_state){.index = index};
}

/* A step of time that is a wait. */
struct wait {
    uint64_t from_ns, to_ns;
    bool switched_out;
    struct wait_place place; /* not known if it is outside the innermost frame's function */
};

/* The part of it that lies in a window of time. */
static inline struct waits wait_within(const struct wait *wait, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t first = MAX_OF(wait->from_ns, from_ns), last = MIN_OF(wait->to_ns, to_ns);
    return waits_of_kind(wait->switched_out, first < last ? last - first : 0);
}

#endif
