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
};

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

/* The threads over time. Creating them gives NULL on failure. Then, for each span that lanes_next()
 * gives until NULL: report its times, and call lanes_end_span(). */
struct lanes *lanes_create(struct report *report, struct error *error);
const struct span *lanes_next(struct lanes *lanes);
void lanes_see_time(struct lanes *lanes, uint64_t index, uint64_t ns);
bool lanes_end_span(struct lanes *lanes, struct error *error);
void lanes_destroy(struct lanes *lanes);

/* The costliest functions. Creating them gives NULL on failure. They need the calls without rows
 * that start and end in the range, and find the others themselves. */
struct top *top_create(struct report *report, struct error *error);
void top_add_call(struct top *top, const struct call *call);
bool top_write(struct top *top, struct error *error);
void top_destroy(struct top *top);

enum { MAX_FLAME_DEPTH = 250 };

/* It comes last, and takes no more room than the other parts leave. */
bool flame_write(struct report *report, const struct merged_tree *tree, struct error *error);

#endif
