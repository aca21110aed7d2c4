/* A question of the page, and its answer as JSON. Each opens the store for itself, so that they
 * run side by side, see each other's notes, and leave nothing behind. */
#ifndef CLI_VIEW_ANSWER_H
#define CLI_VIEW_ANSWER_H

#include "store/base/bytes.h"
#include "store/progress.h"

/* From the command line. No other path is ever opened. */
struct viewed {
    const char *store;
    const char *base, *source; /* may be NULL */
    unsigned jobs;
};

struct asked_argument {
    const char *name, *value;
};

struct asked {
    const char *question; /* its name; "note", which writes; or "viewed", for the paths */
    bool may_write;
    vec(struct asked_argument) arguments;
    struct progress_listener listener;
};

/* Fills an empty buffer with {"rows": [...], "notices": [...], "truncated": false, "command":
 * [...]} with the rows of
 * --json, or {"error": "..."}. Returns 0 or the error's code. */
int answer_asked(const struct viewed *viewed, const struct asked *asked, struct buffer *json);

#endif
