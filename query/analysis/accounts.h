/* Adds up the costs of functions, from replays and from lists. */
#ifndef QUERY_ANALYSIS_ACCOUNTS_H
#define QUERY_ANALYSIS_ACCOUNTS_H

#include "query/engine/scan.h"
#include "store/summaries.h"

/* The instructions and the time that have counted. */
struct meter {
    uint64_t index, ns;
};

/* Start with it zeroed. */
struct accounts {
    struct map by_function;
    struct arena memory;

    /* The caller may set these for the next scan. */
    bool waits;          /* only time counts, not the span's one instruction */
    bool continues;      /* the opening frames' entries do not count */
    uint64_t closing_ns; /* the span's last stack stays at least until then */

    struct scan *scan;
    bool timed;
    uint64_t from_ns, to_ns; /* the window */
    uint64_t ns, lost_ns;    /* of the replay, when it was last looked at */
    vec(struct account *) stack;
    struct meter now; /* up to which the innermost function has been charged */
};

/* For the next run of `scan`, over `span`. */
struct replay_observer accounts_observer(struct accounts *accounts, struct scan *scan,
                                         const struct span *span);

/* `factor` is 1 or -1. */
void accounts_add(struct accounts *accounts, uint32_t function, const struct costs *costs,
                  bool timed, int factor);

/* These release `part` and `accounts`. */
void accounts_merge(struct accounts *accounts, struct accounts *part);
struct cost_list accounts_close(struct accounts *accounts);

#endif
