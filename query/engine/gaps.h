/* The gaps that an answer overlaps: the rows of the errors table. */
#ifndef QUERY_ENGINE_GAPS_H
#define QUERY_ENGINE_GAPS_H

#include "query/engine/range.h"
#include "store/errors.h"
#include "store/lists.h"

struct gap_list {
    vec(struct error_row) rows; /* by thread, then in the order of the trace */
    struct arena messages;
};

/* Appends the span's gaps to a list that started zeroed. */
bool span_gaps(struct store *store, const struct span *span, struct gap_list *gaps,
               struct error *error);
void gap_list_free(struct gap_list *gaps);

/* Sets *message to that of a gap's row, or to an exception's name, kept in `text`; else NULL. */
bool event_message(struct store *store, const struct thread_row *thread, const struct event *event,
                   struct buffer *text, const char **message, struct error *error);

/* Several events of one kind at one place are one row, and so one gap. Zero it for each thread. */
struct gaps_seen {
    uint64_t index, kinds;
};

static inline bool gap_is_new(struct gaps_seen *seen, const struct event *gap)
{
    uint64_t before = seen->index == gap->index ? seen->kinds : 0;
    *seen = (struct gaps_seen){gap->index, before | UINT64_C(1) << (gap->kind - EVENT_FIRST_GAP)};
    return seen->kinds != before;
}

struct gap_summary {
    uint64_t count;
    uint64_t by_kind[EVENT_KIND_END - EVENT_FIRST_GAP];
};

bool range_gap_summary(struct store *store, const struct range *range, struct gap_summary *summary,
                       struct error *error);

/* Appends "3 gaps (2 overflow, 1 missing_code)". */
void append_gap_summary(struct buffer *out, const struct gap_summary *summary);

#endif
