/* What a breakpoint stops at. A hit is an instruction of its target that runs, or a call of its
 * functions that begins. Each thread numbers its hits from 1, from its start. */
#ifndef QUERY_ANALYSIS_STEPPING_BREAKPOINT_H
#define QUERY_ANALYSIS_STEPPING_BREAKPOINT_H

#include "query/engine/find.h"
#include "query/engine/source_text.h"

/* The hits from `first` to `last` whose number `every` divides. */
struct hit_condition {
    uint64_t first, last, every;
};

/* N, ==N, >N, >=N, <N, <=N or %N. NULL and "" mean every hit. */
bool hit_condition_parse(const char *text, struct hit_condition *condition, struct error *error);

/* Start with {store, condition}, aim it once, and release it even after a failure. */
struct breakpoint {
    struct store *store; /* becomes a view, for a function that was inlined */
    struct hit_condition condition;
    struct target target;
    uint64_t line;      /* 0 unless it is on one */
    struct map threads; /* by ID: what is known of the number of hits */
};

/* These fail, with ERROR_FAILED and a reason for the user, if the trace has no such code. */

/* A function with its inlined copies, or whatever else target_parse() takes. */
bool breakpoint_at_name(struct breakpoint *breakpoint, const char *name, struct error *error);
bool breakpoint_at_address(struct breakpoint *breakpoint, uint64_t address, struct error *error);

/* `files` are the store's names of one file. A store knows only the lines that ran, so the
 * breakpoint moves down only over lines that, by their text, lead straight to the next. */
bool breakpoint_at_line(struct breakpoint *breakpoint, struct source_text *text,
                        const char *const *files, size_t count, uint64_t line, struct error *error);

/* How many inlined frames to hide at a hit, so that the breakpoint's line or function is on top. */
unsigned breakpoint_hidden_frames(const struct breakpoint *breakpoint,
                                  const struct source_location *location);

void breakpoint_release(struct breakpoint *breakpoint);

#endif
