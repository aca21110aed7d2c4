/* The virtual tables calls, instructions, events and stack(). */
#ifndef QUERY_ADAPTERS_SQL_TABLES_H
#define QUERY_ADAPTERS_SQL_TABLES_H

#include "store/reader.h"

/* `store` must outlive the connection's statements. If it is NULL, the tables read the connection's
 * main database when they are first used. Returns an SQLite result code. */
int sql_tables_register(sqlite3 *connection, struct store *store);

#endif
