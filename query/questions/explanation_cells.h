/* The causes and the first branch of an explanation, as objects. */
#ifndef QUERY_QUESTIONS_EXPLANATION_CELLS_H
#define QUERY_QUESTIONS_EXPLANATION_CELLS_H

#include "query/analysis/explain.h"
#include "query/engine/cell.h"
#include "query/engine/cursor.h"

/* Start with {.cursor.scan.store = store}, and set the next two for each explanation. */
struct describer {
    struct cursor cursor;
    const struct thread_row *thread;
    const struct explanation *explanation;
    struct arena arena; /* holds the results */
};

bool finding_cell(struct describer *describer, const struct finding *finding, struct cell *cell,
                  struct error *error);
/* Null if there is no divergence. */
bool branch_cell(struct describer *describer, struct cell *cell, struct error *error);
void describer_release(struct describer *describer);

const char *cause_name(enum cause cause);

/* Null unless it is known. */
struct cell cell_rounded(bool known, double value);

#endif
