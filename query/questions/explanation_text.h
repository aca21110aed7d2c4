/* The sentences of `explain`. Each lives in the arena, and is NULL on failure. */
#ifndef QUERY_QUESTIONS_EXPLANATION_TEXT_H
#define QUERY_QUESTIONS_EXPLANATION_TEXT_H

#include "query/analysis/explain.h"
#include "query/engine/text.h"

/* "12.1 µs" or "53,248". */
struct short_text amount_text(double amount, enum measure measure);

/* With a fraction if it is small. */
struct short_text mean_text(double mean);

/* Goes on from a function's name, for the causes from CAUSE_SLOWER on. */
void append_lost_time(struct buffer *out, const struct finding *finding, enum measure measure);

/* `before`, then the name, without its parameters if it is long. */
void append_name(struct buffer *out, const char *before, const char *name);

const char *finding_text(struct store *store, const struct finding *finding, enum measure measure,
                         struct arena *arena, struct error *error);

const char *divergence_text(struct store *store, const struct divergence *divergence,
                            struct arena *arena, struct error *error);

#endif
