#include "store/database.h"

#include <ctype.h>
#include <errno.h>

#include "store/model.h"

sqlite3 *database_connect(const char *path, int flags, struct error *error)
{
    /* SQLite gives names such as ":memory:" and "file:x" other meanings. */
    char *name = text_format("%s%s", *path == '/' ? "" : "./", path);
    sqlite3 *connection = NULL;
    int status = sqlite3_open_v2(name, &connection, flags | SQLITE_OPEN_NOMUTEX, NULL);
    alloc_free(name);
    if (status == SQLITE_OK)
        return connection;
    int cause = sqlite3_system_errno(connection);
    error_set(error, ERROR_FAILED, "%s: %s", path,
              cause ? strerror(cause) : sqlite3_errstr(status));
    if (status == SQLITE_NOMEM)
        (void)fail_for_memory(error);
    sqlite3_close(connection);
    return NULL;
}

void database_release(struct database *database)
{
    map_each (entry, &database->statements)
        sqlite3_finalize(entry->value);
    map_free(&database->statements);
    alloc_free(database->path);
    sqlite3_free(database->schema);
    database->path = database->schema = NULL;
}

bool database_fail(struct database *database, struct error *error)
{
    sqlite3 *connection = database->connection;
    int code = sqlite3_extended_errcode(connection);
    if (code == SQLITE_NOMEM || code == SQLITE_IOERR_NOMEM)
        return fail_for_memory(error);
    /* SQLite's "disk I/O error" would hide a limit that the user can lift. */
    bool no_room = errno == EFBIG || errno == EDQUOT || errno == ENOSPC;
    code = sqlite3_errcode(connection);
    error_set(error,
              code == SQLITE_CORRUPT     ? ERROR_DAMAGED
              : code == SQLITE_INTERRUPT ? ERROR_CANCELLED
                                         : ERROR_FAILED,
              "%s: %s", database->path,
              no_room && code == SQLITE_IOERR ? strerror(errno) : sqlite3_errmsg(connection));
    return false;
}

void database_reset(struct database *database)
{
    map_each (entry, &database->statements)
        sqlite3_reset(entry->value);
}

bool database_exec(struct database *database, const char *sql, struct error *error)
{
    return sqlite3_exec(database->connection, sql, NULL, NULL, NULL) == SQLITE_OK ||
           database_fail(database, error);
}

struct sql_value sql_value_take(char type, va_list *arguments)
{
    switch (type) {
    case 'u': {
        uint64_t value = va_arg(*arguments, uint64_t);
        return (struct sql_value){value == UNKNOWN ? SQLITE_NULL : SQLITE_INTEGER,
                                  .number = (int64_t)value};
    }
    case 't': {
        const char *text = va_arg(*arguments, const char *);
        return (struct sql_value){text ? SQLITE_TEXT : SQLITE_NULL, .data = text,
                                  text ? strlen(text) : 0};
    }
    case 'b': {
        const struct buffer *buffer = va_arg(*arguments, const struct buffer *);
        return (struct sql_value){SQLITE_BLOB, .data = bytes_of(buffer->data, buffer->count).at,
                                  buffer->count};
    }
    case 'd':
        return (struct sql_value){SQLITE_INTEGER, .number = va_arg(*arguments, uint32_t)};
    default:
        return (struct sql_value){SQLITE_INTEGER, .number = va_arg(*arguments, int64_t)};
    }
}

int sql_value_bind(const struct sql_value *value, sqlite3_stmt *statement, int place)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, place, value->number);
    case SQLITE_TEXT:
        return sqlite3_bind_text64(statement, place, value->data, value->size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, place, value->data, value->size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, place);
    }
}

/* SQLite looks a bare name up among the temporary tables first, and among attached ones last. */
static int prepare(struct database *database, const char *sql, sqlite3_stmt **statement)
{
    static const char *const before_names[] = {"FROM ", "JOIN ", "PRAGMA "};
    struct buffer text = {0};
    for (const char *at = sql; *at; at++) {
        bool starts_name = database->schema && at > sql && at[-1] == ' ' && islower((uint8_t)*at);
        for (size_t i = 0; starts_name && i < COUNT_OF(before_names); i++) {
            size_t length = strlen(before_names[i]);
            if ((size_t)(at - sql) >= length && !memcmp(at - length, before_names[i], length)) {
                buffer_append(&text, database->schema, strlen(database->schema));
                vec_push(&text, '.');
            }
        }
        vec_push(&text, (uint8_t)*at);
    }
    int status = sqlite3_prepare_v2(database->connection, (const char *)text.data, (int)text.count,
                                    statement, NULL);
    vec_free(&text);
    return status;
}

void statement_finalize(void *statement)
{
    sqlite3_finalize(statement);
}

/* The statements outlive the question that first needs them. */
static void keep_statement(struct database *database, const char *sql, sqlite3_stmt *statement)
{
    SCOPE(keeping, .undo = statement_finalize, .context = statement);
    map_put(&database->statements, (uintptr_t)sql, statement);
}

sqlite3_stmt *database_vquery(struct database *database, struct error *error, const char *sql,
                              const char *types, va_list *arguments)
{
    sqlite3_stmt *statement = map_get(&database->statements, (uintptr_t)sql);
    int status = SQLITE_OK;
    if (statement)
        sqlite3_reset(statement);
    else if (!(status = prepare(database, sql, &statement)))
        keep_statement(database, sql, statement);
    for (int i = 0; status == SQLITE_OK && types[i]; i++) {
        struct sql_value value = sql_value_take(types[i], arguments);
        status = sql_value_bind(&value, statement, i + 1);
    }
    if (status == SQLITE_OK)
        return statement;
    database_fail(database, error);
    return NULL;
}

sqlite3_stmt *database_query(struct database *database, struct error *error, const char *sql,
                             const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    sqlite3_stmt *statement = database_vquery(database, error, sql, types, &arguments);
    va_end(arguments);
    return statement;
}

int database_step(struct database *database, sqlite3_stmt *statement, struct error *error)
{
    if (!statement)
        return -1;
    int status = sqlite3_step(statement);
    if (status == SQLITE_ROW)
        return 1;
    if (status != SQLITE_DONE)
        database_fail(database, error);
    sqlite3_reset(statement);
    return status == SQLITE_DONE ? 0 : -1;
}

uint64_t column_u64(sqlite3_stmt *statement, int column)
{
    return sqlite3_column_type(statement, column) == SQLITE_NULL
               ? UNKNOWN
               : (uint64_t)sqlite3_column_int64(statement, column);
}

uint32_t column_id(sqlite3_stmt *statement, int column)
{
    return (uint32_t)sqlite3_column_int64(statement, column);
}

const char *column_text(sqlite3_stmt *statement, int column)
{
    bool is_null = sqlite3_column_type(statement, column) == SQLITE_NULL;
    const unsigned char *text = sqlite3_column_text(statement, column);
    if (!text && !is_null && sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM)
        out_of_memory();
    return text ? (const char *)text : "";
}

struct bytes column_bytes(sqlite3_stmt *statement, int column)
{
    const void *data = sqlite3_column_blob(statement, column);
    return bytes_of(data, (size_t)sqlite3_column_bytes(statement, column));
}
