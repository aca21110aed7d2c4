#include "indexer/graph/pair_counts.h"

/* So few places are taken that a pair is nearly always at its first. */
enum { FIRST_PLACES = 1 << 9, PLACES_FOR_A_PAIR = 8 };

void pair_counts_start(struct pair_counts *counts)
{
    if (counts->pairs)
        return;
    counts->pairs = alloc_zeroed(FIRST_PLACES, sizeof *counts->pairs);
    counts->mask = FIRST_PLACES - 1;
}

void pair_counts_clear(struct pair_counts *counts)
{
    vec_each (used, &counts->used)
        counts->pairs[*used] = (struct pair_count){0};
    counts->used.count = 0;
}

void pair_counts_release(struct pair_counts *counts)
{
    alloc_free(counts->pairs);
    vec_free(&counts->used);
}

/* The pair's place, or the free one where it belongs. */
HOT uint32_t place_of(const struct pair_counts *counts, const void *owner, const void *partner)
{
    for (size_t at = pair_hash(owner, partner);; at++) {
        const struct pair_count *pair = &counts->pairs[at & counts->mask];
        if ((pair->owner == owner && pair->sums.partner == partner) || !pair->owner)
            return (uint32_t)(at & counts->mask);
    }
}

static void grow(struct pair_counts *counts)
{
    struct pair_count *old = counts->pairs;
    counts->mask = counts->mask * 2 + 1;
    counts->pairs = alloc_zeroed(counts->mask + 1, sizeof *old);
    vec_each (used, &counts->used) {
        const struct pair_count *pair = &old[*used];
        *used = place_of(counts, pair->owner, pair->sums.partner);
        counts->pairs[*used] = *pair;
    }
    alloc_free(old);
}

struct pair_sums *pair_in_table(struct pair_counts *counts, const void *owner, const void *partner,
                                bool is_tail_call)
{
    uint32_t at = place_of(counts, owner, partner);
    if (unlikely(!counts->pairs[at].owner)) {
        counts->pairs[at] = (struct pair_count){owner, {.partner = partner}, is_tail_call};
        vec_push(&counts->used, at);
        if (counts->used.count > counts->mask / PLACES_FOR_A_PAIR)
            grow(counts);
        at = *vec_last(&counts->used);
    }
    return &counts->pairs[at].sums;
}
