/* The stitcher's account of functions: their IDs, costs, stretches and slowest calls. */
#ifndef INDEXER_CALLS_SUMMARY_H
#define INDEXER_CALLS_SUMMARY_H

#include "indexer/calls/steps.h"
#include "store/frame_page.h"
#include "store/summaries.h"
#include "store/writer.h"

/* What one function has cost one thread. */
struct usage {
    uint32_t function, thread;
    struct costs costs;
    struct stretch_row stretch; /* the last in which it ran */
    bool changed;
};

struct ranking {
    uint32_t count;
    bool changed;
    struct call calls[SLOWEST_CALLS_KEPT];
};

struct known_function {
    struct function *function;
    struct ranking *ranking;
};

struct summary {
    struct writer *writer;
    vec(struct known_function) functions; /* function n is item n - 1 */
    struct map usages;                    /* by thread and function */
    struct map stub_targets;              /* pairs that have their alias */
    struct arena arena;
    struct frame_ids frame_ids;
    uint64_t unmatched_returns;
};

void summary_release(struct summary *summary);

void write_aliases(struct writer *writer, const struct function *function, uint32_t id);

/* Gives the function an ID and a row. */
uint32_t summary_add_function(struct summary *summary, struct function *function);

static inline uint32_t summary_function_id(struct summary *summary, struct function *function)
{
    return likely(function->id) ? function->id : summary_add_function(summary, function);
}

static inline struct function *summary_function(const struct summary *summary, uint32_t id)
{
    return summary->functions.data[id - 1].function;
}

struct usage *summary_usage(struct summary *summary, uint32_t thread, uint32_t function);

/* Notes that the function runs in the thread's chunk `ordinal`. It must precede the next two. */
void summary_touch(struct summary *summary, struct usage *usage, uint64_t ordinal);

void usage_add_entries(struct usage *usage, uint64_t entries, uint64_t first, uint64_t last);

/* For a call that has ended or been cut, and was entered in `stretch`. */
void summary_end_call(struct summary *summary, struct usage *usage, const struct call *call,
                      uint64_t stretch);

/* Offers a complete call for its function's slowest; an earlier offer wins a tie. */
void summary_rank_call(struct summary *summary, const struct call *call);

void summary_note_stub_target(struct summary *summary, uint32_t stub, uint32_t target);

void summary_write_running_costs(struct summary *summary, uint32_t thread,
                                 struct summary_point point);

/* Writes the rows that have changed. */
void summary_write(struct summary *summary);

void summary_save(const struct summary *summary, struct buffer *out);
/* `functions` must be filled first. */
void summary_restore(struct summary *summary, struct bytes *in);

#endif
