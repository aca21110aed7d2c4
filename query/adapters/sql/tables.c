#include "query/adapters/sql/tables.h"

#include <xxhash.h>

#include "query/adapters/sql/prefixes.h"
#include "query/adapters/sql/table.h"
#include "query/engine/text.h"

static const struct sql_table *const tables[] = {&calls_table, &instructions_table, &events_table,
                                                 &stack_table};

/* A store that tables of a connection read. */
struct source {
    struct source *next;
    char *schema;
    struct store *store;
    bool borrows;
    unsigned connected, cursors;
};

struct registration {
    struct shared *shared;
    const struct sql_table *table;
};

/* One for each connection. */
struct shared {
    struct source *sources;
    unsigned modules;
    struct registration registrations[COUNT_OF(tables)];
};

struct virtual_table {
    sqlite3_vtab base;
    sqlite3 *connection;
    const struct sql_table *table;
    struct source *source;
};

struct table_cursor {
    sqlite3_vtab_cursor base;
    const struct sql_table *table;
    struct request request;
    void *state;
    bool at_end;
};

static struct virtual_table *table_of(sqlite3_vtab *base)
{
    return (struct virtual_table *)base;
}

static struct source *source_of(struct shared *shared, const char *schema)
{
    for (struct source *source = shared->sources; source; source = source->next)
        if (!sqlite3_stricmp(source->schema, schema))
            return source;
    struct source *source = alloc_zeroed(1, sizeof *source);
    *source = (struct source){shared->sources, text_copy(schema), .borrows = true};
    return shared->sources = source;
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
    enum { FIRST_ARGUMENT = 3 }; /* after the names of the module, the database and the table */
    const char *name = count > FIRST_ARGUMENT ? arguments[FIRST_ARGUMENT] : "main";
    if (count > FIRST_ARGUMENT + 1 || !sqlite3_db_filename(connection, name)) {
        *message = sqlite3_mprintf("write USING %s(NAME), with the bare name of an attached store",
                                   arguments[0]);
        return SQLITE_ERROR;
    }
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
    connected->connection = connection;
    connected->table = table;
    connected->source = source_of(registration->shared, name);
    connected->source->connected++;
    *result = &connected->base;
    return SQLITE_OK;
}

static void return_store(struct source *source)
{
    if (source->borrows) {
        store_close(source->store);
        source->store = NULL;
    }
}

/* sqlite3_close() disconnects tables first, and then refuses if any statement is left. */
static int table_disconnect(sqlite3_vtab *base)
{
    struct source *source = table_of(base)->source;
    if (!--source->connected)
        return_store(source);
    sqlite3_free(base->zErrMsg);
    alloc_free(base);
    return SQLITE_OK;
}

static int table_best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const struct sql_table *table = table_of(base)->table;
    int status = plan_choose(table, info);
    if (status != SQLITE_ERROR)
        return status;
    struct error error;
    error_set(&error, ERROR_USAGE, "write %s(thread_id, insn_index)", table->name);
    return report(base, &error);
}

/* A partial store may have grown since the last statement, and an attached one been replaced. */
static bool is_stale(const struct source *source, sqlite3 *connection)
{
    const char *path = sqlite3_db_filename(connection, source->schema);
    return !source->store->finished || !path ||
           (*path && strcmp(path, source->store->database.path) != 0);
}

static int rows_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    struct source *source = table_of(base)->source;
    sqlite3 *connection = table_of(base)->connection;
    if (source->store && !source->cursors && is_stale(source, connection))
        return_store(source);
    struct error error;
    if (!check_schema_prefixes(connection, table_of(base)->table->name, &error) ||
        (!source->store && !(source->store = store_borrow(connection, source->schema, &error))))
        return report(base, &error);
    struct table_cursor *cursor = alloc_zeroed(1, sizeof *cursor);
    cursor->table = table_of(base)->table;
    cursor->state = alloc_zeroed(1, cursor->table->state_size);
    source->cursors++;
    *result = &cursor->base;
    return SQLITE_OK;
}

static int rows_close(sqlite3_vtab_cursor *base)
{
    struct table_cursor *cursor = (struct table_cursor *)base;
    table_of(base->pVtab)->source->cursors--;
    cursor->table->close(cursor->state);
    request_release(&cursor->request);
    alloc_free(cursor->state);
    alloc_free(cursor);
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
    cursor->request = (struct request){.store = table_of(base->pVtab)->source->store};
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

/* With xCreate the same as xConnect, each module is also a table of its own name. */
static const sqlite3_module module = {
    .xCreate = table_connect,
    .xDestroy = table_disconnect,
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
    if (--shared->modules)
        return;
    for (struct source *source = shared->sources, *next; source; source = next) {
        next = source->next;
        alloc_free(source->schema);
        alloc_free(source);
    }
    alloc_free(shared);
}

int sql_tables_register(sqlite3 *connection, struct store *store)
{
    struct shared *shared = alloc_zeroed(1, sizeof *shared);
    shared->modules = COUNT_OF(tables);
    struct source *main = source_of(shared, "main");
    main->store = store;
    main->borrows = !store;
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
