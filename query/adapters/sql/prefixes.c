#include "query/adapters/sql/prefixes.h"

#include <ctype.h>

static bool is_in_name(char character)
{
    return isalnum((uint8_t)character) || character == '_' || (uint8_t)character >= 0x80;
}

/* The end of the token at `at`: a comment, something in quotes, a word or one character. */
static const char *token_end(const char *at)
{
    static const char *const pairs[][2] = {{"--", "\n"}, {"/*", "*/"}, {"'", "'"},
                                           {"\"", "\""}, {"`", "`"},   {"[", "]"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        size_t length = strlen(pairs[i][0]);
        if (strncmp(at, pairs[i][0], length) != 0)
            continue;
        const char *end = strstr(at + length, pairs[i][1]);
        return end ? end + strlen(pairs[i][1]) : at + strlen(at);
    }
    const char *end = at + 1;
    while (is_in_name(*at) && is_in_name(*end))
        end++;
    return end;
}

/* The next token without its quotes, which the caller frees; NULL at the end. */
static char *next_token(const char **sql)
{
    while (**sql) {
        const char *at = *sql;
        int length = (int)((*sql = token_end(at)) - at);
        if (isspace((uint8_t)*at) || (length > 1 && strchr("-/", *at)))
            continue;
        int quoted = length > 1 && !is_in_name(*at);
        return text_format("%.*s", length - 2 * quoted, at + quoted);
    }
    return NULL;
}

static bool is_mistaken(sqlite3 *connection, const char *schema, const char *table)
{
    return sqlite3_stricmp(schema, "main") != 0 && sqlite3_stricmp(schema, "temp") != 0 &&
           sqlite3_db_filename(connection, schema) &&
           sqlite3_table_column_metadata(connection, schema, table, NULL, NULL, NULL, NULL, NULL,
                                         NULL) != SQLITE_OK;
}

static bool check_statement(sqlite3 *connection, const char *sql, const char *table,
                            struct error *error)
{
    char *schema = NULL, *dot = NULL, *name;
    bool ok = true;
    while (ok && (name = next_token(&sql))) {
        if (schema && !strcmp(dot, ".") && !sqlite3_stricmp(name, table) &&
            is_mistaken(connection, schema, table))
            ok = fail(error,
                      "%s.%s would answer from the main store; first CREATE VIRTUAL TABLE "
                      "temp.%s_%s USING %s(%s)",
                      schema, table, schema, table, table, schema);
        alloc_free(schema);
        schema = dot;
        dot = name;
    }
    alloc_free(schema);
    alloc_free(dot);
    return ok;
}

bool check_schema_prefixes(sqlite3 *connection, const char *table, struct error *error)
{
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(connection, statement));) {
        const char *sql = sqlite3_stmt_busy(statement) ? sqlite3_sql(statement) : NULL;
        if (sql && strchr(sql, '.') && !check_statement(connection, sql, table, error))
            return false;
    }
    return true;
}
