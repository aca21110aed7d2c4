/* The causes of a change between two mean calls, as objects. */
#ifndef QUERY_QUESTIONS_DIFF_CAUSES_H
#define QUERY_QUESTIONS_DIFF_CAUSES_H

#include "query/analysis/causes.h"
#include "query/analysis/diff/mean_calls.h"
#include "query/engine/cell.h"

struct change_describer {
    const struct mean_calls *means;
    enum measure measure;
    double extra;       /* of the whole call, in the measure */
    struct arena arena; /* holds the results */
};

bool change_cell(struct change_describer *describer, const struct finding *finding,
                 struct cell *cell, struct error *error);

#endif
