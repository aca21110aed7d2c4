#include "query/analysis/distribution.h"

#include <math.h>
#include <string.h>

#include "store/base/map.h"
#include "store/base/records.h"

enum { EVEN_BUCKETS = 16, EVEN_UP_TO_RATIO = 8 };

static struct frequency *slot_for(const struct distribution *distribution, uint64_t value)
{
    for (size_t i = map_hash(value);; i++) {
        struct frequency *slot =
            &distribution->frequencies.data[i & (distribution->frequencies.capacity - 1)];
        if (slot->value == value || !slot->count)
            return slot;
    }
}

static void grow(struct distribution *distribution)
{
    struct frequency *old = distribution->frequencies.data;
    size_t slots = distribution->frequencies.capacity;
    distribution->frequencies.capacity = MAX_OF(2 * slots, 8);
    distribution->frequencies.data = alloc_zeroed(distribution->frequencies.capacity, sizeof *old);
    for (size_t i = 0; i < slots; i++)
        if (old[i].count)
            *slot_for(distribution, old[i].value) = old[i];
    alloc_free(old);
}

void distribution_add(struct distribution *distribution, struct frequency frequency)
{
    if (2 * distribution->frequencies.count >= distribution->frequencies.capacity)
        grow(distribution);
    struct frequency *slot = slot_for(distribution, frequency.value);
    distribution->frequencies.count += !slot->count;
    *slot = (struct frequency){frequency.value, slot->count + frequency.count};
    distribution->count += frequency.count;
    distribution->sum += (double)frequency.value * (double)frequency.count;
}

void distribution_merge(struct distribution *into, const struct distribution *from)
{
    for (size_t i = 0; i < from->frequencies.capacity; i++)
        if (from->frequencies.data[i].count)
            distribution_add(into, from->frequencies.data[i]);
}

void distribution_sort(struct distribution *distribution)
{
    struct frequency *frequencies = distribution->frequencies.data;
    for (size_t i = 0, kept = 0; i < distribution->frequencies.capacity; i++) {
        struct frequency found = frequencies[i];
        frequencies[i].count = 0; /* a sorted one can still be merged into another */
        if (found.count)
            frequencies[kept++] = found;
    }
    vec_sort_by_key(&distribution->frequencies);
}

void distribution_release(struct distribution *distribution)
{
    vec_free(&distribution->frequencies);
}

uint64_t distribution_quantile(const struct distribution *distribution, unsigned thousandths)
{
    uint64_t rank = (distribution->count * thousandths + 999) / 1000, seen = 0;
    vec_each (frequency, &distribution->frequencies)
        if ((seen += frequency->count) >= rank)
            return frequency->value;
    return UNKNOWN;
}

uint64_t distribution_mean(const struct distribution *distribution)
{
    double mean = distribution->count ? round(distribution->sum / (double)distribution->count) : 0;
    return distribution->count && mean < 0x1p64 ? (uint64_t)mean : UNKNOWN;
}

/* The next of 1, 2, 5, 10, 20 ... above `value`; UNKNOWN past the last that fits. */
static uint64_t round_above(uint64_t value)
{
    for (uint64_t power = 1; power <= UNKNOWN / 10; power *= 10)
        if (value < 5 * power)
            return power * (value < power ? 1 : value < 2 * power ? 2 : 5);
    return UNKNOWN;
}

static uint64_t round_at_or_below(uint64_t value)
{
    uint64_t round = 0;
    while (round < UNKNOWN && round_above(round) <= value)
        round = round_above(round);
    return round;
}

struct histogram histogram_of(const struct distribution *distribution, uint64_t resolution)
{
    struct histogram histogram = {0};
    if (!distribution->count)
        return histogram;
    uint64_t least = distribution_percentile(distribution, 0);
    uint64_t most = distribution_percentile(distribution, 100);
    uint64_t finest = resolution && resolution != UNKNOWN ? round_above(resolution - 1) : 1;
    uint64_t step = MAX_OF(round_above((most - least) / EVEN_BUCKETS), finest);
    bool even = most / EVEN_UP_TO_RATIO < MAX_OF(least, finest);

    uint64_t edge = even ? least - least % step : least < finest ? 0 : round_at_or_below(least);
    histogram.edges[0] = edge;
    do {
        edge = even ? edge + MIN_OF(step, UNKNOWN - edge) : MAX_OF(round_above(edge), finest);
        histogram.edges[++histogram.buckets] = edge;
    } while (edge <= most && histogram.buckets < MAX_BUCKETS);
    return histogram_like(&histogram, distribution);
}

struct histogram histogram_like(const struct histogram *whole, const struct distribution *part)
{
    struct histogram histogram = *whole;
    memset(histogram.counts, 0, sizeof histogram.counts);
    size_t bucket = 0;
    vec_each (frequency, &part->frequencies) {
        while (bucket + 1 < histogram.buckets && frequency->value >= histogram.edges[bucket + 1])
            bucket++;
        histogram.counts[bucket] += frequency->count;
    }
    return histogram;
}
