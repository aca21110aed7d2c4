#include "query/sql/tables.h"

#include <xxhash.h>

#include "query/sql/table.h"
#include "query/text.h"

static const struct sql_table *const tables[] = {&calls_table, &instructions_table, &events_table,
                                                 &stack_table};

struct registration {
    struct shared *shared;
    const struct sql_table *table;
};

/* One for each connection. */
struct shared {
    sqlite3 *connection;
    struct store *store;
    bool borrows;
    unsigned modules, connected, cursors;
    struct registration registrations[COUNT_OF(tables)];
};

struct virtual_table {
    sqlite3_vtab base;
    struct registration of;
};

struct table_cursor {
    sqlite3_vtab_cursor base;
    const struct sql_table *table;
    struct request request;
    void *state;
    bool at_end;
};

static struct registration *registration_of(sqlite3_vtab *base)
{
    return &((struct virtual_table *)base)->of;
}

static int report(sqlite3_vtab *base, const struct error *error)
{
    sqlite3_free(base->zErrMsg);
    base->zErrMsg = sqlite3_mprintf("%s", error->message);
    return SQLITE_ERROR;
}

static int table_connect(sqlite3 *connection, void *context, int count,
                         const char *const *arguments, sqlite3_vtab **result, char **message)
{
    (void)count, (void)arguments, (void)message;
    const struct registration *registration = context;
    const struct sql_table *table = registration->table;
    struct buffer schema = {0};
    for (size_t i = 0; i < table->column_count; i++)
        append_format(&schema, "%s%s", i ? ", " : "CREATE TABLE x(", table->columns[i].declaration);
    append_text(&schema, ")");
    int status = sqlite3_declare_vtab(connection, buffer_string(&schema));
    vec_free(&schema);
    if (status != SQLITE_OK)
        return status;
    struct virtual_table *connected = alloc_zeroed(1, sizeof *connected);
    connected->of = *registration;
    registration->shared->connected++;
    *result = &connected->base;
    return SQLITE_OK;
}

static void return_store(struct shared *shared)
{
    if (shared->borrows) {
        store_close(shared->store);
        shared->store = NULL;
    }
}

/* sqlite3_close() disconnects tables first, and then refuses if any statement is left. */
static int table_disconnect(sqlite3_vtab *base)
{
    struct shared *shared = registration_of(base)->shared;
    if (!--shared->connected)
        return_store(shared);
    sqlite3_free(base->zErrMsg);
    free(base);
    return SQLITE_OK;
}

static int table_best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const struct sql_table *table = registration_of(base)->table;
    int status = plan_choose(table, info);
    if (status != SQLITE_ERROR)
        return status;
    struct error error;
    error_set(&error, true, "write %s(thread_id, insn_index)", table->name);
    return report(base, &error);
}

static int rows_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    struct shared *shared = registration_of(base)->shared;
    /* A partial store may have grown since the last statement. */
    if (shared->store && !shared->store->finished && !shared->cursors)
        return_store(shared);
    struct error error;
    if (!shared->store && !(shared->store = store_borrow(shared->connection, &error)))
        return report(base, &error);
    struct table_cursor *cursor = alloc_zeroed(1, sizeof *cursor);
    cursor->table = registration_of(base)->table;
    cursor->state = alloc_zeroed(1, cursor->table->state_size);
    shared->cursors++;
    *result = &cursor->base;
    return SQLITE_OK;
}

static int rows_close(sqlite3_vtab_cursor *base)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    registration_of(base->pVtab)->shared->cursors--;
    cursor->table->close(cursor->state);
    request_release(&cursor->request);
    free(cursor->state);
    free(cursor);
    return SQLITE_OK;
}

static int rows_next(sqlite3_vtab_cursor *base)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    struct error error;
    int found = cursor->table->next(cursor->state, &error);
    cursor->at_end = found <= 0;
    return found < 0 ? report(base->pVtab, &error) : SQLITE_OK;
}

static int rows_filter(sqlite3_vtab_cursor *base, int flags, const char *plan, int count,
                       sqlite3_value **values)
{
    (void)count;
    struct table_cursor *cursor = (struct table_cursor *)base;
    request_release(&cursor->request);
    cursor->request = (struct request){.store = registration_of(base->pVtab)->shared->store};
    cursor->at_end = true;
    struct error error;
    if (!plan_request(cursor->table, flags, plan, values, &cursor->request, &error))
        return report(base->pVtab, &error);
    if (!cursor->request.range.count)
        return SQLITE_OK;
    return cursor->table->open(cursor->state, &cursor->request, &error)
               ? rows_next(base)
               : report(base->pVtab, &error);
}

static int rows_eof(sqlite3_vtab_cursor *base)
{
    return ((struct table_cursor *)base)->at_end;
}

static int rows_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    struct error error;
    return cursor->table->column(cursor->state, column, result, &error)
               ? SQLITE_OK
               : report(base->pVtab, &error);
}

uint64_t row_identity(uint32_t thread, uint64_t index, uint64_t rest)
{
    const uint64_t parts[] = {thread, index, rest};
    return XXH3_64bits(parts, sizeof parts);
}

static int rows_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *row)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    *row = (int64_t)cursor->table->identity(cursor->state);
    return SQLITE_OK;
}

/* Without xCreate, each module is a table of its own name that needs no CREATE. */
static const sqlite3_module module = {
    .xConnect = table_connect,
    .xBestIndex = table_best_index,
    .xDisconnect = table_disconnect,
    .xOpen = rows_open,
    .xClose = rows_close,
    .xFilter = rows_filter,
    .xNext = rows_next,
    .xEof = rows_eof,
    .xColumn = rows_column,
    .xRowid = rows_rowid,
};

static void drop_module(void *context)
{
    struct shared *shared = ((struct registration *)context)->shared;
    if (!--shared->modules)
        free(shared);
}

int sql_tables_register(sqlite3 *connection, struct store *store)
{
    struct shared *shared = alloc_zeroed(1, sizeof *shared);
    *shared = (struct shared){connection, store, .borrows = !store, .modules = COUNT_OF(tables)};
    int status = SQLITE_OK;
    /* SQLite drops a module that it fails to add, so all are offered in any case. */
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        shared->registrations[i] = (struct registration){shared, tables[i]};
        int added = sqlite3_create_module_v2(connection, tables[i]->name, &module,
                                             &shared->registrations[i], drop_module);
        status = status == SQLITE_OK ? added : status;
    }
    return status;
}
