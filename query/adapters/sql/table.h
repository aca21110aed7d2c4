/* What one virtual table supplies. tables.c speaks to SQLite, and plan.c turns a statement's
 * constraints into a request. */
#ifndef QUERY_ADAPTERS_SQL_TABLE_H
#define QUERY_ADAPTERS_SQL_TABLE_H

#include "query/engine/calls.h"
#include "query/engine/find.h"

/* What a constraint on a column says about where to look. */
enum key {
    KEY_NONE,
    KEY_THREAD_ID,
    KEY_THREAD,
    KEY_INDEX,
    KEY_TSC,
    KEY_NS,
    KEY_FUNCTION,
    KEY_FUNCTION_ID,
    KEY_IP,
    /* From here on a table may take a constraint as a hint only. */
    KEY_INSTRUCTIONS,
    KEY_DURATION,
    KEY_CLASS,
    KEY_FILE,
    KEY_LINE,
    KEY_COMPLETE, /* narrows nothing, but most calls pass */
    KEY_COUNT
};

struct sql_column {
    const char *declaration;
    enum key key;
};

/* The range may be wider than the statement wants, as SQLite checks each row again; but a table
 * must honour the functions and the address. */
struct request {
    const struct sql_table *table;
    struct sql_tables *tables;
    struct store *store;
    struct range range; /* never without a span */
    bool by_function, by_address, reverse;
    struct function_set functions;
    uint64_t address;
    enum key longest_first; /* KEY_INSTRUCTIONS, KEY_DURATION or KEY_NONE; it must be honoured */
    struct call_filter calls;
    struct code_filter code; /* its texts last until the table is open */
    /* As SQLite passed them; they last until then too. */
    const char *plan;
    sqlite3_value **values;
};

/* How a table's constraints become a request. */
struct planner {
    /* Appends the columns, separated by commas. */
    void (*declare)(const struct sql_table *table, struct buffer *columns);
    /* For xBestIndex. SQLITE_ERROR comes with an error. */
    int (*choose)(const struct sql_table *table, sqlite3_index_info *info, struct error *error);
    /* For xFilter: fills in the rest of the request. 1, or 0 if no row can match, or -1. */
    int (*request)(int flags, struct request *request, struct error *error);
};

/* By the keys of the columns. */
extern const struct planner key_planner;

struct sql_table {
    const char *name;
    const struct sql_column *columns;
    size_t column_count;
    bool needs_position; /* it is a function of a thread and an index */
    bool has_events;     /* a row's time need not be that of the instruction at its index */
    bool reverses;
    double rows; /* a guess for the planner */

    size_t state_size;
    /* Starts a search. The state is zeroed at first; in a join it is opened again and again, and
     * keeps what makes the next search quick. */
    bool (*open)(void *state, const struct request *request, struct error *error);
    /* Moves to the next row: 1, 0 at the end, or -1. */
    int (*next)(void *state, struct error *error);
    bool (*column)(void *state, int column, sqlite3_context *result, struct error *error);
    /* The same for a row whatever search finds it: SQLite merges the sides of an OR by it. */
    uint64_t (*identity)(const void *state);
    /* Also after a failure to open. */
    void (*close)(void *state);
    const struct planner *planner;
    /* May be NULL. Instead of `close`, when memory has run out: it must not allocate or free. */
    void (*abandon)(void *state);
    const struct question *question; /* may be NULL */
};

extern const struct sql_table calls_table, instructions_table, events_table, stack_table;

struct sql_table question_table(const struct question *question);

/* For `tracedb sql` to print; elsewhere it goes to SQLite's log. */
/* Whether one is worth a search: only for the first few misses of a statement. */
bool request_wants_notices(const struct request *request);
void request_notice(const struct request *request, const char *text);
void request_release(struct request *request);

/* An identity from a position, and from what tells the rows at that position apart. */
uint64_t row_identity(uint32_t thread, uint64_t index, uint64_t rest);

/* Of a value that is not NULL. */
static inline const char *value_text(sqlite3_value *value)
{
    const unsigned char *text = sqlite3_value_text(value);
    if (!text && sqlite3_value_type(value) != SQLITE_BLOB)
        out_of_memory();
    return text ? (const char *)text : "";
}

/* These give NULL for UNKNOWN, NULL or ID 0, and return true. */
static inline bool give_number(sqlite3_context *result, uint64_t number)
{
    if (number != UNKNOWN)
        sqlite3_result_int64(result, (int64_t)number);
    return true;
}

static inline bool give_text(sqlite3_context *result, const char *text)
{
    if (text)
        sqlite3_result_text(result, text, -1, SQLITE_TRANSIENT);
    return true;
}

static inline bool give_id(sqlite3_context *result, uint32_t id)
{
    return give_number(result, id ? id : UNKNOWN);
}

#endif
