/* SQLite takes `other.calls` for the main database's table, and does not tell the table. */
#ifndef QUERY_ADAPTERS_SQL_PREFIXES_H
#define QUERY_ADAPTERS_SQL_PREFIXES_H

#include "store/database.h"

/* Fails if a running statement puts an attached database's name before `table`. */
bool check_schema_prefixes(sqlite3 *connection, const char *table, struct error *error);

#endif
