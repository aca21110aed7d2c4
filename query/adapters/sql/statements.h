/* SQL as a question, whose columns are those of each statement. */
#ifndef QUERY_ADAPTERS_SQL_STATEMENTS_H
#define QUERY_ADAPTERS_SQL_STATEMENTS_H

#include "query/engine/question.h"

extern const struct question sql_question;

#endif
