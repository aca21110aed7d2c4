/* The SQL functions REGEXP, median() and percentile(), where the host has none of its own. */
#ifndef QUERY_ADAPTERS_SQL_FUNCTIONS_H
#define QUERY_ADAPTERS_SQL_FUNCTIONS_H

#include "store/database.h"

/* Returns an SQLite result code. */
int sql_functions_register(sqlite3 *connection);

#endif
