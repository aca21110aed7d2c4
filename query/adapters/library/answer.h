/* The inside of the library's answers, for an adapter that is linked with its sources. */
#ifndef QUERY_ADAPTERS_LIBRARY_ANSWER_H
#define QUERY_ADAPTERS_LIBRARY_ANSWER_H

#include "query/adapters/rows.h"
#include "query/tracedb.h"

/* The list of questions, and then `sql`; NULL after that. */
const struct question *question_at(size_t number);

struct rows *answer_rows(tracedb_answer *answer);

#endif
