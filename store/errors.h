/* The rows of the errors table: one for each gap. */
#ifndef STORE_ERRORS_H
#define STORE_ERRORS_H

#include "store/reader.h"
#include "store/span.h"

/* Calls `visit` for each gap of the span, until it returns false. The row lasts for the call. */
bool span_each_gap(struct store *store, const struct span *span,
                   bool (*visit)(void *context, const struct error_row *gap), void *context,
                   struct error *error);

/* Appends the message of the gap's row, if there is one. */
bool store_gap_message(struct store *store, const struct thread_row *thread,
                       const struct event *event, struct buffer *text, struct error *error);

/* The index of the last gap before the instruction at `index`, or UNKNOWN. */
bool last_gap_before(struct store *store, const struct thread_row *thread, uint64_t index,
                     uint64_t *gap, struct error *error);

/* The index of the first gap after it, or UNKNOWN. */
bool first_gap_after(struct store *store, const struct thread_row *thread, uint64_t index,
                     uint64_t *gap, struct error *error);

#endif
