#include "query/adapters/sql/statements.h"

#include <stdio.h>

#include "query/adapters/sql/tables.h"
#include "query/questions/row_sums.h"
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
    alloc_free(numbered);
    return key;
}

static bool give_result(struct inquiry *inquiry, sqlite3_stmt *statement)
{
    size_t count = (size_t)sqlite3_column_count(statement);
    struct arena memory = {0};
    struct column *columns = arena_alloc(&memory, count * sizeof *columns);
    struct cell *cells = arena_alloc(&memory, count * sizeof *cells);
    int status = sqlite3_step(statement);
    for (size_t i = 0; i < count; i++) {
        const char *name = sqlite3_column_name(statement, (int)i);
        if (!name)
            out_of_memory();
        columns[i] = (struct column){distinct_key(columns, i, name, &memory), COLUMN_ANY, IN_ALL};
    }
    if (count && (status == SQLITE_ROW || status == SQLITE_DONE))
        answer_begin(inquiry, &(struct shape){columns, count, false});
    while (status == SQLITE_ROW) {
        struct arena blobs = {0};
        for (size_t i = 0; i < count; i++)
            cells[i] = cell_of(statement, (int)i, &blobs);
        status = answer_row(inquiry, cells, count) ? sqlite3_step(statement) : SQLITE_DONE;
        arena_free(&blobs);
    }
    arena_free(&memory);
    return status == SQLITE_DONE;
}

static bool fail_statement(sqlite3 *connection, struct error *error)
{
    int code = sqlite3_errcode(connection);
    if (code == SQLITE_NOMEM)
        return fail_for_memory(error);
    error_set(error,
              code == SQLITE_INTERRUPT ? ERROR_CANCELLED
              : code == SQLITE_CORRUPT ? ERROR_DAMAGED
                                       : ERROR_FAILED,
              "%s", sqlite3_errmsg(connection));
    return false;
}

static bool run_statement(struct inquiry *inquiry, sqlite3_stmt *statement, struct error *error)
{
    UNDO_IF_OUT_OF_MEMORY(statement_finalize, statement);
    bool ok = give_result(inquiry, statement) ||
              fail_statement(inquiry->store->database.connection, error);
    sqlite3_finalize(statement);
    return ok;
}

static bool run_statements(struct inquiry *inquiry, const char *sql, struct error *error)
{
    sqlite3 *connection = inquiry->store->database.connection;
    bool ran = false;
    while (*sql && !inquiry->stopped) {
        sqlite3_stmt *statement = NULL;
        if (sqlite3_prepare_v2(connection, sql, -1, &statement, &sql) != SQLITE_OK)
            return fail_statement(connection, error);
        ran |= statement != NULL;
        if (statement && !run_statement(inquiry, statement, error))
            return false;
    }
    return ran || fail_usage(error, "QUERY holds no statement");
}

/* SQL that replays nothing can be cancelled too. */
static int is_cancelled(void *store)
{
    return !progress_advance(&((struct store *)store)->progress, 0, &(struct error){0});
}

/* The tables' notices, each once. */
static void pass_notices(struct inquiry *inquiry)
{
    const char *text;
    for (size_t i = 0; (text = sql_notice(inquiry->store->sql_tables, i)); i++)
        answer_notice(inquiry, "%s", text);
    sql_clear_notices(inquiry->store->sql_tables);
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    enum { STEPS_BETWEEN_CHECKS = 100000 };
    struct store *store = inquiry->store;
    if (!store->sql_tables && sql_tables_register(store->database.connection, store) != SQLITE_OK)
        return fail_for_memory(error);
    sqlite3_progress_handler(store->database.connection, STEPS_BETWEEN_CHECKS, is_cancelled, store);
    uint64_t gaps = 0;
    sql_clear_notices(store->sql_tables);
    if (!store_count_gaps(store, &gaps, error) ||
        !run_statements(inquiry, option_text(inquiry, "query"), error))
        return false;
    pass_notices(inquiry);
    if (gaps)
        answer_notice(inquiry,
                      "the trace has %s gap%s, which counts leave out; see the errors table",
                      count_text(gaps).text, plural(gaps));
    return true;
}

static bool reads_whole_file(const struct inquiry *inquiry)
{
    static const char *const words[] = {"notes",  "note_authors", "pragma",
                                        "dbstat", "vacuum",       "verification"};
    const char *sql = option_text(inquiry, "query");
    for (size_t i = 0; sql && i < COUNT_OF(words); i++)
        if (strcasestr(sql, words[i]))
            return true;
    return false;
}

/* NULL unless the query has words whose results do not add up over stores. */
static const char *merging_notice(const char *sql)
{
    static const char *const words[] = {"min(",    "max(",        "avg(",
                                        "median(", "percentile(", "(distinct "};
    for (size_t i = 0; sql && i < COUNT_OF(words); i++)
        if (strcasestr(sql, words[i]))
            return "merging adds up every number, so a minimum, maximum, average, percentile or "
                   "count of distinct values is the sum of each store's; for those, do not merge";
    return NULL;
}

MERGING_BY_ROW_SUMS((struct sum_rule){.notice = merging_notice(option_text(inquiry, "query"))});

const struct question sql_question = {
    .name = "sql",
    .summary = "run SQL on the store",
    .description =
        "Run SQL statements on the store, read-only; - reads them from standard input. Beside the "
        "plain tables (threads, functions, modules, errors, chunks, function_entries) there are "
        "calls, instructions, events and stack(thread_id, insn_index), which use the index for "
        "constraints on thread, position, time and function. Each other question is a table too, "
        "such as latency('f') and profile.\n"
        "Integer columns named ip, return_address or address are printed as addresses.",
    .examples = "tracedb sql app.tracedb \"SELECT caller, count(*) FROM calls WHERE function = "
                "'malloc' GROUP BY 1\"",
    .options =
        (const struct option_spec[]){
            {"query", OPTION_SCRIPT, "QUERY", "the statements", OPERAND},
            {0},
        },
    .reads_whole_file = reads_whole_file,
    .run = run,
    .merging = &merging,
};
