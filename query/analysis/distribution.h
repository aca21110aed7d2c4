/* Exact percentiles and histograms, from a count for each distinct value. Memory stays small:
 * n different durations that do not overlap take a trace of n²/2 nanoseconds. */
#ifndef QUERY_ANALYSIS_DISTRIBUTION_H
#define QUERY_ANALYSIS_DISTRIBUTION_H

#include "store/base/vec.h"
#include "store/model.h"

struct frequency {
    uint64_t value, count;
};

/* A zeroed distribution is empty. Add, then sort, then read. */
struct distribution {
    uint64_t count;
    double sum;
    vec(struct frequency) frequencies; /* a hash table until it is sorted */
};

void distribution_add(struct distribution *distribution, struct frequency frequency);
void distribution_merge(struct distribution *into, const struct distribution *from);
void distribution_sort(struct distribution *distribution);
void distribution_release(struct distribution *distribution);

/* The smallest value that so many thousandths of all are at or below: 0 gives the least, and 1000
 * the greatest. These are UNKNOWN for an empty distribution. */
uint64_t distribution_quantile(const struct distribution *distribution, unsigned thousandths);
#define distribution_percentile(distribution, percent) \
    distribution_quantile(distribution, 10 * (percent))
uint64_t distribution_mean(const struct distribution *distribution);

enum { MAX_BUCKETS = 64 };

/* Bucket n counts the values from edges[n] up to, but without, edges[n + 1]. */
struct histogram {
    size_t buckets;
    uint64_t edges[MAX_BUCKETS + 1];
    uint64_t counts[MAX_BUCKETS];
};

/* Chooses round edges, at least `resolution` apart: evenly spaced for values that are close
 * together, and otherwise at 1, 2 and 5 times the powers of ten. */
struct histogram histogram_of(const struct distribution *distribution, uint64_t resolution);

/* Counts a part of that distribution in the same buckets. */
struct histogram histogram_like(const struct histogram *whole, const struct distribution *part);

#endif
