/* The entry point of the loadable SQLite extension. */
#include <sqlite3ext.h>

#include "query/adapters/sql/tables.h"

SQLITE_EXTENSION_INIT1

__attribute__((visibility("default"))) int
sqlite3_extension_init(sqlite3 *connection, char **message, const sqlite3_api_routines *routines)
{
    (void)message;
    SQLITE_EXTENSION_INIT2(routines);
    return sql_tables_register(connection, NULL);
}
