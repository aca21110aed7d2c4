/* The inside of a walker, for its own parts, the pipeline, and the decoders that follow the
 * graph themselves instead of being told where it leads. */
#ifndef INDEXER_DECODE_WALKER_STATE_H
#define INDEXER_DECODE_WALKER_STATE_H

#include "indexer/calls/tracker.h"
#include "indexer/decode/decoded_piece.h"
#include "indexer/decode/walker.h"
#include "indexer/graph/graph.h"
#include "store/compress.h"
#include "store/encoder.h"

struct walker {
    struct node *node; /* NULL while there is no place */
    unsigned done;     /* instructions of the node that have been executed */
    uint32_t index;    /* of the node's first instruction, in the section */
    uint64_t tsc, ns;  /* tsc may be UNKNOWN */
    bool code_changed; /* since the node was reached */

    /* Not yet told to the stitcher, in case execution simply resumes. */
    struct departure departure;
    const struct function_counter *departed_from; /* NULL if it cannot */
    unsigned tail_calls;                          /* in a row, that the stitcher had to make */

    /* Events after a branch wait until it is known whether the branch can be coded. */
    vec(struct event) held;

    bool section_open, incidental;
    uint32_t numbers_before; /* targets of earlier sections */
    struct section section;
    struct held_times held_times; /* of the piece, whose owner keeps them */
    uint64_t least_ns;            /* of the open section */
    size_t last_gap;              /* if nothing has happened since: the number of steps then */
    struct encoder encoder;
    struct compressor compressor;

    const struct recording *recording;
    const struct trace_buffer *buffer;
    struct thread_ref thread;
    struct decoded_piece *decoded;
    /* For the counts. */
    const struct node *started; /* where the path last started */
    uint32_t started_index;
    bool branch_may_be_open, owes_counts;
    uint32_t *last_move;
    vec(struct node *) targets; /* from which all nodes with moves can be reached */
    uint64_t uncollected;       /* instructions */
    struct thread_ref counted_thread;
    uint64_t period_ns, counted_period;
    size_t counted_section; /* the last in which the path has started */

    /* For the waits. */
    const struct node *reached; /* where the path was cut before any of it ran; may be NULL */
    uint32_t pause_index;       /* at which time may be a wait */

    struct function_counters counters;
    struct tracker tracker;
    struct graph graph;
};

struct walker *walker_create(const struct recording *recording, struct blocks *blocks);
void walker_destroy(struct walker *walker);

/* Around the decoding of one piece. */
void walker_begin(struct walker *walker, const struct trace_buffer *buffer,
                  struct decoded_piece *decoded);
void walker_end(struct walker *walker);

/* As walker_arrive(), with the node looked up, and without ending a full section. */
void walker_follow(struct walker *walker, struct node *to, bool taken);

/* Records that there is no code at `ip`, where the last branch has led. */
void walker_miss(struct walker *walker, uint64_t ip, bool taken);

/* Ends the section. Execution goes on in the next one. */
void walker_split(struct walker *walker);

/* The steps below are shared by the walker's parts. */
void section_open(struct walker *walker);
void section_close(struct walker *walker);
/* Closes a section whose thread runs on. */
void section_break(struct walker *walker);
void section_write_time(struct walker *walker);
void section_write_event(struct walker *walker, struct event event);
/* Writes the time at the end of an execution, where it costs least. */
void section_stamp_time(struct walker *walker, uint64_t tsc);
void section_write_held_events(struct walker *walker);
void section_number_target(struct walker *walker, struct node *target);
struct step *section_step(struct walker *walker, enum step_kind kind);
/* counts.c: before the path starts and is cut, for each event, and around a section. */
void counts_start_path(struct walker *walker);
void count_cut(struct walker *walker);
void count_event(struct walker *walker, const struct event *event);
void counts_open_section(struct walker *walker);
void counts_close_section(struct walker *walker);
/* Gives the last section that ran the counts of all since the last call, which are one thread's. */
void counts_collect(struct walker *walker);

/* pauses.c: before the path is cut, and for each event and time that is written as a mark. */
void pause_note_cut(struct walker *walker);
void pause_note_event(struct walker *walker, enum event_kind kind);
void pause_note_time(struct walker *walker);

void path_leave_if_returned(struct walker *walker);

/* The node to go on at if the walker is stopped now, or NULL if that takes a branch. */
struct node *walker_continuation(struct walker *walker);

/* A conditional branch to the next address counts as not taken. */
static inline unsigned way_between(const struct node *from, const struct node *to)
{
    return from->outcomes ? node_place(to)->ip != node_end(from) : WAY_PLAIN;
}

static inline uint64_t walker_ns_at(const struct walker *walker, uint64_t tsc)
{
    uint64_t ns = clock_ns(&walker->recording->clock, tsc);
    return MAX_OF(ns, walker->least_ns);
}

static inline bool walker_at_branch(const struct walker *walker)
{
    return walker->node && walker->done == walker->node->count;
}

static inline uint64_t walker_ip(const struct walker *walker)
{
    return node_address(walker->node, walker->done);
}

#endif
