/* What the index says about functions without a replay. */
#ifndef STORE_SUMMARIES_H
#define STORE_SUMMARIES_H

#include "store/reader.h"

struct writer;

struct function_costs {
    uint32_t function;
    struct costs costs;
};

/* Release it with vec_free(). */
struct cost_list {
    struct function_costs *data;
    size_t count, capacity;
};

/* The start of a chunk, up to which the store has a thread's running costs. */
struct summary_point {
    uint64_t index, ordinal; /* the ordinal is 0 if there is no such place */
};

/* The first at or after `index`, or with `before` the last at or before it. */
bool store_summary_point(struct store *store, uint32_t thread, uint64_t index, bool before,
                         struct summary_point *point, struct error *error);

/* Appends the costs, by function. */
bool store_running_costs(struct store *store, uint32_t thread, struct summary_point point,
                         struct cost_list *list, struct error *error);

/* Sorts the list. */
void write_running_costs(struct writer *writer, uint32_t thread, struct summary_point point,
                         struct cost_list *list);

/* For when the stacks since `index` turn out to have had more frames. */
void erase_running_costs(struct writer *writer, uint32_t thread, uint64_t index);

void cost_list_sort(struct cost_list *list);

/* Modulo 2^64, so that a `factor` of -1 subtracts. */
static inline void costs_add(struct costs *sum, const struct costs *more, int factor)
{
    sum->entries += more->entries * (uint64_t)factor;
    sum->self_instructions += more->self_instructions * (uint64_t)factor;
    sum->total_instructions += more->total_instructions * (uint64_t)factor;
    sum->self_ns += more->self_ns * (uint64_t)factor;
    sum->total_ns += more->total_ns * (uint64_t)factor;
    sum->waits.kernel_ns += more->waits.kernel_ns * (uint64_t)factor;
    sum->waits.switched_out_ns += more->waits.switched_out_ns * (uint64_t)factor;
}

typedef void cost_visitor(void *context, const struct thread_row *thread, uint32_t function,
                          const struct costs *costs);

/* Visits each function's costs in each thread, once they have passed their check. */
bool store_each_cost(struct store *store, cost_visitor *visit, void *context, struct error *error);

/* The entries of all rows of function_stretches together, modulo 2^64. */
bool store_sum_stretch_entries(struct store *store, uint64_t *entries, struct error *error);

/* Otherwise store_each_cost() gives them as UNKNOWN. */
static inline bool store_costs_have_waits(const struct store *store)
{
    return store->format_version >= 2;
}

/* Format 1 charges a gap's time to the function before it. */
static inline bool store_costs_include_gaps(const struct store *store)
{
    return store->format_version < 2;
}

#endif
