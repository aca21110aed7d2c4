#include "indexer/decode/pt/clock.h"

enum { TSC_PACKET_BITS = 56 };

struct pt_clock pt_clock_start(const struct pt_settings *settings, uint64_t reference)
{
    return (struct pt_clock){.base = UNKNOWN,
                             .settings = settings,
                             .reference = reference,
                             .last_tsc = UNKNOWN,
                             .aligned_tsc = UNKNOWN};
}

void pt_clock_tsc(struct pt_clock *clock, uint64_t payload)
{
    uint64_t wrap = UINT64_C(1) << TSC_PACKET_BITS;
    uint64_t earliest = clock->reference - MIN_OF(clock->reference, wrap / 2);
    uint64_t tsc = clock->reference ? earliest + ((payload - earliest) & (wrap - 1)) : payload;
    clock->base = clock->last_tsc = MIN_OF(tsc, INT64_MAX);
    clock->since_base = 0;
    clock->aligned_tsc = UNKNOWN;
}

void pt_clock_tma(struct pt_clock *clock, uint16_t slow_clock, uint16_t fast_counter)
{
    if (clock->last_tsc == UNKNOWN || !clock->settings->ctc_denominator ||
        !clock->settings->ctc_numerator)
        return;
    clock->aligned_tsc = clock->last_tsc - MIN_OF(clock->last_tsc, fast_counter);
    clock->slow_ticks = 0;
    clock->slow_clock = slow_clock;
    clock->slow_clock_mask = UINT16_MAX;
}

void pt_clock_mtc(struct pt_clock *clock, uint8_t payload)
{
    const struct pt_settings *settings = clock->settings;
    if (clock->aligned_tsc == UNKNOWN)
        return;
    uint32_t slow_clock = (uint32_t)payload << settings->mtc_period;
    uint32_t mask = (UINT32_C(0x100) << settings->mtc_period) - 1;
    clock->slow_ticks += (slow_clock - clock->slow_clock) & mask & clock->slow_clock_mask;
    clock->slow_clock = slow_clock;
    clock->slow_clock_mask = mask;
    clock->base = clock->aligned_tsc +
                  clock->slow_ticks * settings->ctc_numerator / settings->ctc_denominator;
    clock->since_base = 0;
}

void pt_clock_cbr(struct pt_clock *clock, uint8_t ratio)
{
    clock->cycle_ticks =
        ratio ? ((uint64_t)clock->settings->nominal_ratio << CYCLE_FRACTION_BITS) / ratio : 0;
}
