/* The time that Intel PT's timing packets give. TSC packets set it; MTC packets count a slower,
 * steady clock from the TMA packet's alignment; CYC packets count core cycles in between. */
#ifndef INDEXER_DECODE_PT_CLOCK_H
#define INDEXER_DECODE_PT_CLOCK_H

#include "indexer/input/recording.h"

enum { CYCLE_FRACTION_BITS = 16 };

struct pt_clock {
    uint64_t base;        /* at the last TSC or MTC packet, or UNKNOWN */
    uint64_t since_base;  /* in fractions of a tick */
    uint64_t cycle_ticks; /* a cycle, in such fractions; 0 if unknown */

    const struct pt_settings *settings;
    uint64_t reference;
    uint64_t last_tsc;    /* of the last TSC packet */
    uint64_t aligned_tsc; /* when the slow clock last ticked before it, or UNKNOWN */
    uint64_t slow_ticks;  /* since then */
    uint32_t slow_clock, slow_clock_mask; /* its known bits */
};

struct pt_clock pt_clock_start(const struct pt_settings *settings, uint64_t reference);

void pt_clock_tsc(struct pt_clock *clock, uint64_t payload);
void pt_clock_tma(struct pt_clock *clock, uint16_t slow_clock, uint16_t fast_counter);
void pt_clock_mtc(struct pt_clock *clock, uint8_t payload);
void pt_clock_cbr(struct pt_clock *clock, uint8_t ratio);

static inline void pt_clock_cyc(struct pt_clock *clock, uint64_t cycles)
{
    clock->since_base += cycles * clock->cycle_ticks;
}

/* UNKNOWN before the first TSC packet. */
static inline uint64_t pt_clock_now(const struct pt_clock *clock)
{
    return clock->base == UNKNOWN ? UNKNOWN
                                  : clock->base + (clock->since_base >> CYCLE_FRACTION_BITS);
}

#endif
