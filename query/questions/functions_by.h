/* The rows of `functions` with the option by. */
#ifndef QUERY_QUESTIONS_FUNCTIONS_BY_H
#define QUERY_QUESTIONS_FUNCTIONS_BY_H

#include "query/engine/question.h"

// clang-format off
#define SOURCE_COST_COLUMNS \
    {"share", COLUMN_REAL, IN_TABLE}, {"self_instructions", COLUMN_INTEGER, IN_ALL}, \
    {"self_ns", COLUMN_INTEGER, IF_KNOWN}, {"runs", COLUMN_INTEGER, IF_KNOWN}, \
    {"module", COLUMN_TEXT, IN_TABLE}, {"source", COLUMN_TEXT, IN_TABLE}, \
    {"function", COLUMN_TEXT, IF_KNOWN}, {"module", COLUMN_TEXT, IN_DATA}, \
    {"file", COLUMN_TEXT, IN_DATA}, {"line", COLUMN_INTEGER, IN_DATA}
// clang-format on

bool rank_source_costs(struct inquiry *inquiry, const struct shape *shape, struct error *error);

#endif
