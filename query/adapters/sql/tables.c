#include "query/adapters/sql/tables.h"

#include <xxhash.h>

#include "query/adapters/sql/functions.h"
#include "query/adapters/sql/prefixes.h"
#include "query/adapters/sql/table.h"
#include "query/questions/questions.h"

/* SQLite calls in from its own frames, which a lack of memory must not pass. So each callback
 * recovers by itself, and what outlives one comes from SQLite's allocator. */

enum { MAX_NOTICES = 16 };

static const struct sql_table *const trace_tables[] = {&calls_table, &instructions_table,
                                                       &events_table, &stack_table};

/* A store that tables of a connection read. */
struct source {
    struct source *next;
    struct store *store;
    bool borrows;
    unsigned connected, cursors;
    char schema[];
};

struct registration {
    struct sql_tables *tables;
    struct sql_table table;
};

/* One for each connection. */
struct sql_tables {
    struct source *sources;
    size_t references;
    bool keeps_notices;
    size_t searches;
    char *notices[MAX_NOTICES];
    struct registration registrations[];
};

struct virtual_table {
    sqlite3_vtab base;
    sqlite3 *connection;
    const struct registration *registration;
    struct source *source;
};

struct table_cursor {
    sqlite3_vtab_cursor base;
    const struct sql_table *table;
    struct request request;
    struct pool pool;
    bool at_end;
    max_align_t state[];
};

static void *zeroed(size_t size)
{
    void *memory = sqlite3_malloc64(size);
    return memory ? memset(memory, 0, size) : NULL;
}

static struct virtual_table *table_of(sqlite3_vtab *base)
{
    return (struct virtual_table *)base;
}

/* NULL for a lack of memory. */
static struct source *source_of(struct sql_tables *tables, const char *schema)
{
    for (struct source *source = tables->sources; source; source = source->next)
        if (!sqlite3_stricmp(source->schema, schema))
            return source;
    struct source *source = zeroed(sizeof *source + strlen(schema) + 1);
    if (!source)
        return NULL;
    source->next = tables->sources;
    source->borrows = true;
    memcpy(source->schema, schema, strlen(schema));
    return tables->sources = source;
}

static int report(sqlite3_vtab *base, const struct error *error)
{
    sqlite3_free(base->zErrMsg);
    base->zErrMsg = sqlite3_mprintf("%s", error->message);
    return error->code == ERROR_MEMORY || !base->zErrMsg ? SQLITE_NOMEM
           : error->code == ERROR_CANCELLED              ? SQLITE_INTERRUPT
                                                         : SQLITE_ERROR;
}

/* Runs a step that keeps nothing. */
static int run_alone(int (*step)(void *subject, void *argument), void *subject, void *argument,
                     struct pool *pool)
{
    ON_OUT_OF_MEMORY (pool) {
        pool_release(pool);
        return SQLITE_NOMEM;
    }
    return step(subject, argument);
}

static int declare_table(void *registration, void *connection)
{
    const struct sql_table *table = &((struct registration *)registration)->table;
    struct buffer schema = {0};
    append_text(&schema, "CREATE TABLE x(");
    table->planner->declare(table, &schema);
    append_text(&schema, ")");
    int status = sqlite3_declare_vtab(connection, buffer_string(&schema));
    vec_free(&schema);
    return status;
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
    int status = run_alone(declare_table, context, connection, &(struct pool){0});
    if (status != SQLITE_OK)
        return status;
    struct source *source = source_of(registration->tables, name);
    struct virtual_table *connected = source ? zeroed(sizeof *connected) : NULL;
    if (!connected)
        return SQLITE_NOMEM;
    *connected = (struct virtual_table){.connection = connection, registration, source};
    source->connected++;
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
    sqlite3_free(base);
    return SQLITE_OK;
}

static int choose_plan(void *base, void *info)
{
    const struct sql_table *table = &table_of(base)->registration->table;
    struct error error;
    int status = table->planner->choose(table, info, &error);
    return status == SQLITE_ERROR ? report(base, &error) : status;
}

static int table_best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
    return run_alone(choose_plan, base, info, &(struct pool){0});
}

/* A partial store may have grown since the last statement, and an attached one been replaced. */
static bool is_stale(const struct source *source, sqlite3 *connection)
{
    const char *path = sqlite3_db_filename(connection, source->schema);
    return !source->store->finished || !path ||
           (*path && strcmp(path, source->store->database.path) != 0);
}

static int open_source(void *base, void *error)
{
    struct source *source = table_of(base)->source;
    sqlite3 *connection = table_of(base)->connection;
    if (source->store && !source->cursors && is_stale(source, connection))
        return_store(source);
    if (!check_schema_prefixes(connection, table_of(base)->registration->table.name, error) ||
        (!source->store && !(source->store = store_borrow(connection, source->schema, error))))
        return report(base, error);
    return SQLITE_OK;
}

static int cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    struct error error;
    int status = run_alone(open_source, base, &error, &(struct pool){0});
    if (status != SQLITE_OK)
        return status;
    const struct sql_table *table = &table_of(base)->registration->table;
    struct table_cursor *cursor = calloc(1, sizeof *cursor + table->state_size);
    if (!cursor)
        return SQLITE_NOMEM;
    cursor->table = table;
    table_of(base)->source->cursors++;
    *result = &cursor->base;
    return SQLITE_OK;
}

static struct table_cursor *cursor_of(sqlite3_vtab_cursor *base)
{
    return (struct table_cursor *)base;
}

/* The cursor is then as if it had just been opened. */
static int recover(sqlite3_vtab_cursor *base)
{
    struct table_cursor *cursor = cursor_of(base);
    if (cursor->table->abandon)
        cursor->table->abandon(cursor->state);
    database_reset(&table_of(base->pVtab)->source->store->database);
    pool_release(&cursor->pool);
    memset(cursor->state, 0, cursor->table->state_size);
    cursor->request = (struct request){0};
    cursor->at_end = true;
    return SQLITE_NOMEM;
}

static int end_search(sqlite3_vtab_cursor *base)
{
    ON_OUT_OF_MEMORY (&cursor_of(base)->pool)
        return recover(base);
    cursor_of(base)->table->close(cursor_of(base)->state);
    request_release(&cursor_of(base)->request);
    return SQLITE_OK;
}

static int cursor_close(sqlite3_vtab_cursor *base)
{
    end_search(base);
    table_of(base->pVtab)->source->cursors--;
    pool_forget(&cursor_of(base)->pool);
    free(base);
    return SQLITE_OK;
}

static int advance(struct table_cursor *cursor)
{
    struct error error;
    int found = cursor->table->next(cursor->state, &error);
    cursor->at_end = found <= 0;
    return found < 0 ? report(cursor->base.pVtab, &error) : SQLITE_OK;
}

static int cursor_next(sqlite3_vtab_cursor *base)
{
    ON_OUT_OF_MEMORY (&cursor_of(base)->pool)
        return recover(base);
    return advance(cursor_of(base));
}

static int search(struct table_cursor *cursor, int flags, const char *plan, sqlite3_value **values)
{
    struct virtual_table *table = table_of(cursor->base.pVtab);
    request_release(&cursor->request);
    cursor->request = (struct request){cursor->table, table->registration->tables,
                                       table->source->store, .plan = plan, .values = values};
    cursor->at_end = true;
    struct error error;
    int may_match = cursor->table->planner->request(flags, &cursor->request, &error);
    if (!may_match)
        return SQLITE_OK;
    return may_match > 0 && cursor->table->open(cursor->state, &cursor->request, &error)
               ? advance(cursor)
               : report(&table->base, &error);
}

static int cursor_filter(sqlite3_vtab_cursor *base, int flags, const char *plan, int count,
                         sqlite3_value **values)
{
    (void)count;
    ON_OUT_OF_MEMORY (&cursor_of(base)->pool)
        return recover(base);
    return search(cursor_of(base), flags, plan, values);
}

static int cursor_eof(sqlite3_vtab_cursor *base)
{
    return cursor_of(base)->at_end;
}

static int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    ON_OUT_OF_MEMORY (&cursor_of(base)->pool)
        return recover(base);
    struct error error;
    return cursor_of(base)->table->column(cursor_of(base)->state, column, result, &error)
               ? SQLITE_OK
               : report(base->pVtab, &error);
}

uint64_t row_identity(uint32_t thread, uint64_t index, uint64_t rest)
{
    const uint64_t parts[] = {thread, index, rest};
    return XXH3_64bits(parts, sizeof parts);
}

static int cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *row)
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
    .xOpen = cursor_open,
    .xClose = cursor_close,
    .xFilter = cursor_filter,
    .xNext = cursor_next,
    .xEof = cursor_eof,
    .xColumn = cursor_column,
    .xRowid = cursor_rowid,
};

bool request_wants_notices(const struct request *request)
{
    return request->tables->keeps_notices && request->tables->searches++ < MAX_NOTICES;
}

void request_notice(const struct request *request, const char *text)
{
    sqlite3_log(SQLITE_WARNING, "%s", text);
    char **notices = request->tables->notices;
    size_t count = 0;
    while (count < MAX_NOTICES && notices[count] && strcmp(notices[count], text) != 0)
        count++;
    if (request->tables->keeps_notices && count < MAX_NOTICES && !notices[count] &&
        !(notices[count] = sqlite3_mprintf("%s", text)))
        out_of_memory();
}

const char *sql_notice(const struct sql_tables *tables, size_t number)
{
    return number < MAX_NOTICES ? tables->notices[number] : NULL;
}

void sql_clear_notices(struct sql_tables *tables)
{
    tables->searches = 0;
    for (size_t i = 0; i < MAX_NOTICES; i++) {
        sqlite3_free(tables->notices[i]);
        tables->notices[i] = NULL;
    }
}

static int look_up_name(void *context, void *text)
{
    struct sql_tables *tables = sqlite3_user_data(context);
    struct source *main = source_of(tables, "main");
    struct error error;
    struct function_set set = {0};
    struct function_name name, other;
    bool ok = (main->store ||
               (main->store = store_borrow(sqlite3_context_db_handle(context), "main", &error))) &&
              functions_find(main->store, value_text(text), &set, &error) &&
              function_name(main->store, *set.data, &name, &error);
    for (size_t i = 1; ok && i < set.count; i++)
        ok = function_name(main->store, set.data[i], &other, &error) &&
             (!strcmp(name.name, other.name) ||
              fail(&error, "'%s' means both %s and %s; calls_of() takes them all", value_text(text),
                   name.name, other.name));
    vec_free(&set);
    if (ok)
        give_text(context, name.name);
    else
        sqlite3_result_error(context, error.message, -1);
    return ok || error.code != ERROR_MEMORY ? SQLITE_OK : SQLITE_NOMEM;
}

/* full_name('push_back'): the name that the tables have for what a command would accept. */
static void full_name(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    if (sqlite3_value_type(*values) != SQLITE_NULL &&
        run_alone(look_up_name, context, *values, &(struct pool){0}))
        sqlite3_result_error_nomem(context);
    struct source *main = source_of(sqlite3_user_data(context), "main");
    if (!main->connected)
        return_store(main);
}

static void drop_tables(void *context)
{
    struct sql_tables *tables = context;
    if (--tables->references)
        return;
    for (struct source *source = tables->sources, *next; source; source = next) {
        next = source->next;
        sqlite3_free(source);
    }
    sql_clear_notices(tables);
    sqlite3_free(tables);
}

static void drop_module(void *registration)
{
    drop_tables(((struct registration *)registration)->tables);
}

int sql_tables_register(sqlite3 *connection, struct store *store)
{
    size_t count = COUNT_OF(trace_tables);
    for (const struct question *const *question = questions; *question; question++)
        count++;
    struct sql_tables *tables = zeroed(sizeof *tables + count * sizeof *tables->registrations);
    if (!tables)
        return SQLITE_NOMEM;
    tables->references = 1;
    tables->keeps_notices = store;
    struct source *main = source_of(tables, "main");
    int status = main ? SQLITE_OK : SQLITE_NOMEM;
    if (main) {
        main->store = store;
        main->borrows = !store;
    }
    for (size_t i = 0; i < count && status == SQLITE_OK; i++) {
        struct registration *registration = &tables->registrations[i];
        *registration = (struct registration){
            tables, i < COUNT_OF(trace_tables)
                        ? *trace_tables[i]
                        : question_table(questions[i - COUNT_OF(trace_tables)])};
        tables->references++; /* SQLite drops a module that it fails to add, too */
        status = sqlite3_create_module_v2(connection, registration->table.name, &module,
                                          registration, drop_module);
    }
    if (status == SQLITE_OK) {
        tables->references++;
        status = sqlite3_create_function_v2(connection, "full_name", 1,
                                            SQLITE_UTF8 | SQLITE_DETERMINISTIC, tables, full_name,
                                            NULL, NULL, drop_tables);
    }
    status = status == SQLITE_OK ? sql_functions_register(connection) : status;
    if (store && status == SQLITE_OK)
        store->sql_tables = tables;
    drop_tables(tables);
    return status;
}
