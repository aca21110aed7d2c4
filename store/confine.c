#include "store/confine.h"

static bool only_reads(const char *pragma)
{
    static const char *const names[] = {"table_info",    "table_xinfo",    "table_list",
                                        "index_list",    "index_info",     "module_list",
                                        "function_list", "integrity_check"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!sqlite3_stricmp(pragma, names[i]))
            return true;
    return false;
}

static bool is_allowed(int action, const char *first, const char *second)
{
    switch (action) {
    case SQLITE_SELECT:
    case SQLITE_READ:
    case SQLITE_RECURSIVE:
        return true;
    case SQLITE_FUNCTION:
        return sqlite3_stricmp(second, "load_extension") &&
               sqlite3_stricmp(second, "fts3_tokenizer");
    case SQLITE_PRAGMA:
        return only_reads(first);
    case SQLITE_UPDATE: /* SQLite asks this when it connects a virtual table, and writes nothing */
        return !sqlite3_stricmp(first, "sqlite_master");
    default:
        return false;
    }
}

static int authorize(void *context, int action, const char *first, const char *second,
                     const char *schema, const char *view)
{
    (void)context, (void)schema, (void)view;
    return is_allowed(action, first, second) ? SQLITE_OK : SQLITE_DENY;
}

void store_confine(struct store *store, const char *source)
{
    enum { MAX_VALUE_BYTES = 1 << 28 }; /* the most that a store packs into one */
    sqlite3 *connection = store->database.connection;
    store->confined = true;
    store->confined_source = source;
    sqlite3_limit(connection, SQLITE_LIMIT_ATTACHED, 0); /* VACUUM attaches its output */
    sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    sqlite3_set_authorizer(connection, authorize, NULL);
}
