/* Merging for a question whose rows add up. Rows that agree in all but their numbers become one;
 * binaries and functions agree as query/analysis/diff/binaries.h says. */
#ifndef QUERY_QUESTIONS_ROW_SUMS_H
#define QUERY_QUESTIONS_ROW_SUMS_H

#include "query/analysis/diff/binaries.h"
#include "query/engine/question.h"

struct sum_rule {
    /* The keys to keep, each between spaces; NULL for all. "=" before one makes it tell rows apart
     * though it is a number. */
    const char *keys;
    const char *counted_as; /* may be NULL: a key for how many rows were added up */
    const char *order;      /* may be NULL: the key by which the highest come first */
    bool keeps_rows;        /* nothing is added up, and each row says its store */
    const char *limit; /* may be NULL: an option that limits the rows, as "count" always does */
    const char
        *parts; /* may be NULL: keys, between spaces, that are unknown if they are in any row */
    const char *notice; /* may be NULL: what to say with the merged rows */
};

struct row_sums {
    struct sum_rule rule;
    vec(struct column) columns;
    vec(struct summed_row *) rows;
    struct map by_identity;
    struct arena memory;
    struct binaries binaries;
    /* While gathering. */
    struct answer_reader outer;
    const char *store;
    vec(bool) is_key;
    struct buffer identity;
    size_t shapes;
    bool drops_gaps; /* the merged rows get those of all stores */
};

bool row_sums_gather(struct inquiry *inquiry, struct sum_rule rule, struct row_sums *sums,
                     struct error *error);
bool row_sums_add(void *total, void *more, struct error *error);
bool row_sums_give(struct inquiry *inquiry, void *total, struct error *error);
void row_sums_release(void *total);

/* Defines `merging`. The rule is an expression, which may use `inquiry`. */
#define MERGING_BY_ROW_SUMS(...)                                                  \
    static bool gather(struct inquiry *inquiry, void *total, struct error *error) \
    {                                                                             \
        return row_sums_gather(inquiry, __VA_ARGS__, total, error);               \
    }                                                                             \
    static const struct merging merging =                                         \
        {sizeof(struct row_sums), gather, row_sums_add, row_sums_give,            \
         row_sums_release,        false,  NULL}

#endif
