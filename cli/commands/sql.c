#include <stdio.h>

#include "cli/command.h"
#include "query/adapters/sql/tables.h"
#include "store/notes.h"

static bool is_address(const char *column)
{
    return strcmp(column, "ip") == 0 || strcmp(column, "return_address") == 0 ||
           strcmp(column, "address") == 0;
}

static struct cell cell_blob(struct bytes blob, struct arena *arena)
{
    char *text = arena_alloc(arena, 2 * bytes_left(&blob) + 1);
    for (char *at = text; bytes_left(&blob); at += 2)
        snprintf(at, 3, "%02x", bytes_u8(&blob));
    return cell_text(text);
}

static struct cell cell_of(sqlite3_stmt *statement, int column, struct arena *arena)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        return is_address(sqlite3_column_name(statement, column))
                   ? (struct cell){CELL_ADDRESS, .number = column_u64(statement, column)}
                   : cell_signed(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT:
        return cell_real(sqlite3_column_double(statement, column));
    case SQLITE_TEXT:
        return cell_text(column_text(statement, column));
    case SQLITE_BLOB:
        return cell_blob(column_bytes(statement, column), arena);
    default:
        return cell_null();
    }
}

/* A join can give two columns one name, and a reader of JSON or CSV would keep only the last. */
static const char *distinct_key(const struct column *earlier, size_t count, const char *name,
                                struct arena *keys)
{
    size_t i = 0;
    while (i < count && strcmp(earlier[i].key, name) != 0)
        i++;
    if (i == count)
        return arena_text(keys, name);
    char *numbered = text_format("%s:%zu", name, count + 1);
    const char *key = distinct_key(earlier, count, numbered, keys);
    free(numbered);
    return key;
}

static bool print_result(struct output *output, sqlite3_stmt *statement)
{
    size_t count = (size_t)sqlite3_column_count(statement);
    struct column *columns = alloc_zeroed(count + 1, sizeof *columns);
    struct cell *cells = alloc_zeroed(count + 1, sizeof *cells);
    int status = sqlite3_step(statement);
    struct arena keys = {0};
    for (size_t i = 0; i < count; i++)
        columns[i].key = distinct_key(columns, i, sqlite3_column_name(statement, (int)i), &keys);
    if (count && (status == SQLITE_ROW || status == SQLITE_DONE))
        output_columns(output, columns, count);
    while (status == SQLITE_ROW) {
        struct arena blobs = {0};
        for (size_t i = 0; i < count; i++)
            cells[i] = cell_of(statement, (int)i, &blobs);
        status = output_row(output, cells, count) ? sqlite3_step(statement) : SQLITE_DONE;
        arena_free(&blobs);
    }
    arena_free(&keys);
    free(columns);
    free(cells);
    return status == SQLITE_DONE;
}

static bool run_statements(struct invocation *invocation, const char *sql, struct error *error)
{
    sqlite3 *connection = invocation->store->database.connection;
    bool ran = false;
    bool ok = sql_tables_register(connection, invocation->store) == SQLITE_OK ||
              database_fail(&invocation->store->database, error);
    while (ok && *sql) {
        sqlite3_stmt *statement = NULL;
        ok = sqlite3_prepare_v2(connection, sql, -1, &statement, &sql) == SQLITE_OK &&
             (!statement || print_result(invocation->output, statement));
        ran |= statement != NULL;
        if (!ok)
            error_set(error, ERROR_FAILED, "%s", sqlite3_errmsg(connection));
        sqlite3_finalize(statement);
    }
    return ok && (ran || fail_usage(error, "QUERY holds no statement"));
}

static bool run(struct invocation *invocation, struct error *error)
{
    const char *sql = invocation->operands[1];
    char *input = NULL;
    if (strcmp(sql, "-") == 0) {
        size_t capacity = 0;
        sql = getdelim(&input, &capacity, 0, stdin) < 0 ? "" : input;
    }
    uint64_t gaps = 0;
    bool may_read_notes = strcasestr(sql, "notes") || strcasestr(sql, "pragma") ||
                          strcasestr(sql, "dbstat") || strcasestr(sql, "vacuum");
    bool ok = (may_read_notes || store_allow_new_notes(invocation->store, error)) &&
              store_count_gaps(invocation->store, &gaps, error) &&
              run_statements(invocation, sql, error);
    free(input);
    if (ok && gaps)
        output_notice(invocation->output,
                      "the trace has %s gap%s, which counts leave out; see the errors table",
                      count_text(gaps).text, plural(gaps));
    return ok;
}

const struct command sql_command = {
    .name = "sql",
    .operands = "STORE QUERY",
    .summary = "run SQL on the store",
    .description =
        "Run SQL statements on the store, read-only; - reads them from standard input. Beside the "
        "plain tables (threads, functions, modules, errors, chunks, function_entries) there are "
        "calls, instructions, events and stack(thread_id, insn_index), which use the index for "
        "constraints on thread, position, time and function.\n"
        "Integer columns named ip, return_address or address are printed as addresses.",
    .examples = "tracedb sql app.tracedb \"SELECT caller, count(*) FROM calls WHERE function = "
                "'malloc' GROUP BY 1\"",
    .traits = READS_STORE | KEEPS_LOCK | PRINTS_ROWS,
    .run = run,
};
