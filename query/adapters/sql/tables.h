/* The virtual tables: calls, instructions, events, stack(), and one for each question. */
#ifndef QUERY_ADAPTERS_SQL_TABLES_H
#define QUERY_ADAPTERS_SQL_TABLES_H

#include "store/reader.h"

/* `store` must outlive the connection's statements. If it is NULL, the tables read the connection's
 * main database when they are first used. Returns an SQLite result code. */
int sql_tables_register(sqlite3 *connection, struct store *store);

/* What the tables had to say, each once; NULL after the last. */
const char *sql_notice(const struct sql_tables *tables, size_t number);
void sql_clear_notices(struct sql_tables *tables);

#endif
