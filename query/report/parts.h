/* What the parts of a report share. Each adds members to one JSON object. */
#ifndef QUERY_REPORT_PARTS_H
#define QUERY_REPORT_PARTS_H

#include "query/range.h"

struct report {
    struct store *store;
    const struct range *range;
    bool timed;          /* every thread that runs in the range has times */
    uint64_t resolution; /* of the clock, or UNKNOWN */
    struct buffer json;
    struct map named; /* the functions that the data refers to */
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
/* Writes the ID, and has the function's name included. */
bool json_function(struct report *report, const char *key, uint32_t function, struct error *error);

bool report_summary(struct report *report, struct error *error);
bool report_threads(struct report *report, struct error *error);
bool report_flame(struct report *report, struct error *error);
bool report_functions(struct report *report, struct error *error);

#endif
