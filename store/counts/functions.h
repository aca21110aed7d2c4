/* Finds all summaries of functions by replay, on all cores: to write them, or to check them. */
#ifndef STORE_COUNTS_FUNCTIONS_H
#define STORE_COUNTS_FUNCTIONS_H

#include "store/reader.h"
#include "store/summaries.h"

struct placed_block;

struct replayed_stretch {
    struct stretch_row row;
    uint64_t running_mask; /* the chunks in which the function ran an instruction */
};

/* The callbacks run on the calling thread, thread by thread and in order. Each fails with false. */
struct summary_visitor {
    void *context;
    /* The costs so far, in no order: now and then, at each summary point that the store has, and at
     * the thread's end. */
    bool (*costs)(void *context, const struct thread_row *thread, struct summary_point point,
                  bool is_end, struct cost_list *costs, struct error *error);
    /* For each stretch in which a function ran or was entered. */
    bool (*stretch)(void *context, const struct thread_row *thread, uint32_t function,
                    const struct replayed_stretch *stretch, struct error *error);
    /* After all threads, for each function that has had a frame, by ID. */
    bool (*slowest)(void *context, uint32_t function, const struct call *calls, size_t count,
                    struct error *error);
    /* May be NULL. For every block that execution comes to without running it, and some others. */
    void (*reach)(void *context, const struct placed_block *at);
};

bool replay_summaries(struct store *store, const struct summary_visitor *visitor,
                      struct error *error);

#endif
