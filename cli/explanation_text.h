/* The sentences of `explain`. Each lives in the arena, and is NULL on failure. */
#ifndef CLI_EXPLANATION_TEXT_H
#define CLI_EXPLANATION_TEXT_H

#include "query/analysis/explain.h"
#include "query/engine/text.h"

/* "12.1 µs" or "53,248". */
struct short_text amount_text(double amount, enum measure measure);

/* "table.c:40 in insert", or the function alone if there is no line. */
void append_location(struct buffer *out, const struct source_location *location,
                     const char *function);

const char *finding_text(struct store *store, const struct finding *finding, enum measure measure,
                         struct arena *arena, struct error *error);

/* "under handle > insert"; empty if the finding is in the call's function or a direct callee. */
const char *callers_text(struct store *store, const struct finding *finding, struct arena *arena,
                         struct error *error);

const char *divergence_text(struct store *store, const struct divergence *divergence,
                            struct arena *arena, struct error *error);

#endif
