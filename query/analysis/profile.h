/* One merged call tree of a slow call and of typical calls, with what each spent its time on. */
#ifndef QUERY_ANALYSIS_PROFILE_H
#define QUERY_ANALYSIS_PROFILE_H

#include "query/analysis/call_parts.h"

enum side { SIDE_SLOW, SIDE_TYPICAL };

enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_KERNEL, /* a system call */
    ACTIVITY_INTERRUPT,
    ACTIVITY_SWITCHED_OUT,
    ACTIVITY_OTHER_STACKS,
    ACTIVITY_UNTRACED, /* a gap, or code that a filter left out */
    ACTIVITY_COUNT
};

/* Without callees, and summed over the side's calls. */
struct spending {
    uint64_t calls, instructions, ns[ACTIVITY_COUNT];
};

/* Time that passed between two instructions, and the one that it is charged to. */
struct pause {
    uint64_t index, ns;
};

struct profile_node {
    uint32_t number, parent; /* places in profile.nodes */
    uint32_t function;
    enum activity entered_as; /* not ACTIVITY_RUNNING for traced kernel code and handlers */
    struct spending of[2];    /* by enum side */

    /* Of the slow side. */
    struct pause longest_pause[ACTIVITY_COUNT];
    uint64_t longest_call_index, longest_call_instructions;
};

/* Starts zeroed. A function that calls itself stays in its node, and once the profile is full, so
 * does a call along a new path. */
struct profile {
    vec(struct profile_node *) nodes; /* the root first, and a parent before its children */
    uint64_t calls[2];                /* added, by enum side */
    struct map children;
    struct arena arena;
};

/* All calls are of one function, or marked spans. There is one slow call at a time. */
bool profile_add(struct profile *profile, struct scan *scan, const struct call *call,
                 enum side side, struct error *error);
void profile_forget_slow(struct profile *profile);
void profile_release(struct profile *profile);

/* For whoever builds a profile from others. The root is added once; a child is NULL if the profile
 * has no room for it. */
void profile_add_root(struct profile *profile, const struct call *call, enum side side);
struct profile_node *profile_child(struct profile *profile, struct profile_node *parent,
                                   uint32_t function);

/* Adds many calls to the slow side, for a caller that runs one scan over all of them. */
struct profiler;
struct profiler *profiler_create(struct profile *profile, struct store *store);
/* Ends the call before. The observer takes the parts of this one that lie in the span. */
struct part_observer profiler_begin(struct profiler *profiler, const struct call *call,
                                    const struct span *span);
/* That of the innermost open part, or NULL. */
const struct profile_node *profiler_node(const struct profiler *profiler);
/* Ends the last call, and releases the profiler. */
void profiler_finish(struct profiler *profiler);

#endif
