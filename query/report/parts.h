/* The parts of a report. One replay feeds them all, and each adds members to one JSON object. */
#ifndef QUERY_REPORT_PARTS_H
#define QUERY_REPORT_PARTS_H

#include "query/analysis/merged.h"

struct report {
    struct store *store;
    const struct range *range;
    bool timed;          /* every thread that runs in the range has times */
    uint64_t resolution; /* of the clock, or UNKNOWN */
    struct buffer json;
    struct map listed; /* the functions of the table, which the flame graph gives by ID */
};

/* In a window of time, a thread that waits takes time too. */
static inline bool span_takes_time(const struct span *span)
{
    return span->first < span->end ||
           (span_is_window(span) && span->first > span->thread->first_index);
}

/* A key of NULL is for an item of an array. UNKNOWN and NULL give null. */
void json_open(struct report *report, const char *key, char bracket);
void json_close(struct report *report, char bracket);
void json_number(struct report *report, const char *key, uint64_t number);
void json_text(struct report *report, const char *key, const char *text);
/* Cut and made printable, as exports do with names. */
void json_name(struct report *report, const char *key, const char *name);
void json_position(struct report *report, const char *key, const struct thread_row *thread,
                   uint64_t index);
bool json_function(struct report *report, const char *key, uint32_t id, struct error *error);

bool report_summary(struct report *report, struct error *error);

/* The threads over time. Creating them gives NULL on failure. */
struct lanes *lanes_create(struct report *report, struct error *error);
/* The range's spans, the busiest first: scanning in this order keeps a lane's spans together. */
const struct range *lanes_spans(const struct lanes *lanes);
bool lanes_write(struct lanes *lanes, struct error *error);
void lanes_destroy(struct lanes *lanes);

/* What a piece of the range adds to the lanes. It starts zeroed. */
struct lanes_piece {
    vec(struct lane_counts) counts;
    uint64_t index, bin; /* instructions before `index` are counted; those after it go to `bin` */
};

/* For each span of a piece: start it, and report its times, its end among them. */
void lanes_start_span(const struct lanes *lanes, struct lanes_piece *piece,
                      const struct span *span);
void lanes_see_time(const struct lanes *lanes, struct lanes_piece *piece, uint64_t index,
                    uint64_t ns);
/* Whether the times up to this one need no reporting. */
bool lanes_stay_in_bin(const struct lanes *lanes, const struct lanes_piece *piece, uint64_t ns);
/* Releases the piece. */
void lanes_add_piece(struct lanes *lanes, struct lanes_piece *piece);

/* The costliest functions. Creating them gives NULL on failure. They need the calls without rows
 * that start and end in the range, and find the others themselves. */
struct top *top_create(struct report *report, struct error *error);
bool top_write(struct top *top, struct error *error);
void top_destroy(struct top *top);

/* Their calls in a piece of the range. Pieces are added in order, which destroys them. */
struct top_calls *top_calls_create(const struct top *top);
void top_calls_add(struct top_calls *calls, const struct call *call);
void top_calls_add_batch(struct top_calls *calls, uint32_t thread,
                         const struct replay_batch *batch);
void top_add_piece(struct top *top, struct top_calls *calls);

enum { MAX_FLAME_DEPTH = 250 };

/* It comes last, and takes no more room than the other parts leave. */
bool flame_write(struct report *report, const struct merged_tree *tree, struct error *error);

#endif
