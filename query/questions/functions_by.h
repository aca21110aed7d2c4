/* The rows of `functions` with the option by. */
#ifndef QUERY_QUESTIONS_FUNCTIONS_BY_H
#define QUERY_QUESTIONS_FUNCTIONS_BY_H

#include "query/analysis/costs.h"
#include "query/engine/question.h"
#include "query/questions/selection.h"

// clang-format off
#define SOURCE_COST_COLUMNS \
    {"share", COLUMN_REAL, IN_TABLE}, {"self_instructions", COLUMN_INTEGER, IN_ALL}, \
    {"self_ns", COLUMN_INTEGER, IF_KNOWN}, WAIT_COLUMNS, {"runs", COLUMN_INTEGER, IF_KNOWN}, \
    {"module", COLUMN_TEXT, IN_TABLE}, {"source", COLUMN_TEXT, IN_TABLE}, \
    {"function", COLUMN_TEXT, IF_KNOWN}, {"module", COLUMN_TEXT, IN_DATA}, \
    {"file", COLUMN_TEXT, IN_DATA}, {"line", COLUMN_INTEGER, IN_DATA}
// clang-format on

/* In the order of the choices of the option sort. */
enum cost_order {
    BY_SELF,
    BY_TOTAL,
    BY_SELF_TIME,
    BY_TOTAL_TIME,
    BY_ENTRIES,
    BY_KERNEL,
    BY_SWITCHED_OUT
};

bool rank_source_costs(struct inquiry *inquiry, const struct shape *shape, enum cost_order sort,
                       costs_finder *find_costs, struct error *error);

#endif
