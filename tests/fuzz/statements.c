#include "tests/fuzz/statements.h"

#include <xxhash.h>

#include "store/base/map.h"
#include "store/base/recovery.h"
#include "tests/fuzz/support.h"

struct kept_statement {
    sqlite3_stmt *statement;
    bool in_use;
};

static struct map connections, by_text, by_address;

__typeof__(sqlite3_prepare_v2) __real_sqlite3_prepare_v2;
__typeof__(sqlite3_finalize) __real_sqlite3_finalize;

sqlite3 *lasting_connection(void)
{
    sqlite3 *connection;
    check(!sqlite3_open_v2(":memory:", &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                           NULL));
    map_put(&connections, (uintptr_t)connection, connection);
    return connection;
}

static void keep(uint64_t key, sqlite3_stmt *statement)
{
    SCOPE(outside_any_pool, .pool = NULL);
    struct kept_statement *kept = alloc_zeroed(1, sizeof *kept);
    *kept = (struct kept_statement){statement, true};
    map_put(&by_text, key, kept);
    map_put(&by_address, (uintptr_t)statement, kept);
}

int __wrap_sqlite3_prepare_v2(sqlite3 *connection, const char *sql, int size,
                              sqlite3_stmt **statement, const char **rest)
{
    if (rest || size < 0 || !map_get(&connections, (uintptr_t)connection))
        return __real_sqlite3_prepare_v2(connection, sql, size, statement, rest);
    uint64_t key = XXH3_64bits(sql, (size_t)size) + (uintptr_t)connection;
    struct kept_statement *kept = map_get(&by_text, key);
    if (kept && !kept->in_use) {
        kept->in_use = true;
        *statement = kept->statement;
        return SQLITE_OK;
    }
    int status = __real_sqlite3_prepare_v2(connection, sql, size, statement, NULL);
    if (!kept && *statement)
        keep(key, *statement);
    return status;
}

int __wrap_sqlite3_finalize(sqlite3_stmt *statement)
{
    struct kept_statement *kept = map_get(&by_address, (uintptr_t)statement);
    if (!kept)
        return __real_sqlite3_finalize(statement);
    check(kept->in_use);
    kept->in_use = false;
    return sqlite3_reset(statement);
}
