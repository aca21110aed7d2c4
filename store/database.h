/* Thin helpers over SQLite: prepared statements cached by their text, and checked steps. */
#ifndef STORE_DATABASE_H
#define STORE_DATABASE_H

/* In the loadable extension, SQLite is reached through the host's function table. */
#ifdef TRACEDB_EXTENSION
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT3
#else
#include <sqlite3.h>
#endif

#include <stdarg.h>

#include "store/base/bytes.h"
#include "store/base/error.h"
#include "store/base/map.h"

struct database {
    sqlite3 *connection;
    char *path;
    char *schema; /* quoted; if it is not NULL, statements read the tables of this schema only */
    struct map statements;
};

/* Opens the file at `path`, whatever its name looks like, for one thread. NULL on failure. */
sqlite3 *database_connect(const char *path, int flags, struct error *error);

/* Releases the statements and the names; the connection is its opener's to close. */
void database_release(struct database *database);

/* Describes the connection's last failure, and returns false. */
bool database_fail(struct database *database, struct error *error);

/* Ends the statements that a lack of memory left running. */
void database_reset(struct database *database);

bool database_exec(struct database *database, const char *sql, struct error *error);

/* The statement for `sql`, a string constant, reset and bound. Each letter of `types` takes one
 * argument: i int64_t, u uint64_t (UNKNOWN binds NULL), d uint32_t, t text (may be NULL), b a
 * pointer to a struct buffer. Text and buffers must outlive the steps. NULL on failure. */
sqlite3_stmt *database_query(struct database *database, struct error *error, const char *sql,
                             const char *types, ...);

sqlite3_stmt *database_vquery(struct database *database, struct error *error, const char *sql,
                              const char *types, va_list *arguments);

/* One of those arguments. */
struct sql_value {
    int type; /* SQLite's */
    union {
        int64_t number;
        const void *data;
    };
    size_t size;
};
struct sql_value sql_value_take(char type, va_list *arguments);
int sql_value_bind(const struct sql_value *value, sqlite3_stmt *statement, int place);

/* Steps a statement from database_query(), which may be NULL: 1 for a row, 0 at the end, -1 on
 * failure. Call sqlite3_reset() when leaving a statement before its end. */
int database_step(struct database *database, sqlite3_stmt *statement, struct error *error);

/* Runs a statement that gives no rows. */
#define database_run(database, error, ...) \
    (database_step(database, database_query(database, error, __VA_ARGS__), error) == 0)

/* sqlite3_finalize(), as a recovery scope takes it. */
void statement_finalize(void *statement);

/* UNKNOWN for NULL. */
uint64_t column_u64(sqlite3_stmt *statement, int column);
uint32_t column_id(sqlite3_stmt *statement, int column);
/* "" for NULL. */
const char *column_text(sqlite3_stmt *statement, int column);
struct bytes column_bytes(sqlite3_stmt *statement, int column);

#endif
