#include "query/adapters/sql/table.h"
#include "query/engine/longest.h"

enum {
    THREAD_ID,
    THREAD,
    INDEX,
    END_INDEX,
    INSTRUCTIONS,
    NS,
    DURATION_NS,
    FUNCTION,
    FUNCTION_ID,
    MODULE,
    CALLER,
    CALLER_ID,
    KIND,
    COMPLETE,
    WHY_INCOMPLETE,
    MOVED,
    DEPTH,
};

static const struct sql_column columns[] = {
    [THREAD_ID] = {"thread_id INTEGER", KEY_THREAD_ID},
    [THREAD] = {"thread TEXT", KEY_THREAD},
    [INDEX] = {"insn_index INTEGER", KEY_INDEX},
    [END_INDEX] = {"end_index INTEGER", KEY_NONE},
    [INSTRUCTIONS] = {"instructions INTEGER", KEY_INSTRUCTIONS},
    [NS] = {"ns INTEGER", KEY_NS},
    [DURATION_NS] = {"duration_ns INTEGER", KEY_DURATION},
    [FUNCTION] = {"function TEXT", KEY_FUNCTION},
    [FUNCTION_ID] = {"function_id INTEGER", KEY_FUNCTION_ID},
    [MODULE] = {"module TEXT", KEY_NONE},
    [CALLER] = {"caller TEXT", KEY_NONE},
    [CALLER_ID] = {"caller_id INTEGER", KEY_NONE},
    [KIND] = {"kind TEXT", KEY_NONE},
    [COMPLETE] = {"complete INTEGER", KEY_COMPLETE},
    [WHY_INCOMPLETE] = {"why_incomplete TEXT HIDDEN", KEY_NONE},
    [MOVED] = {"call_moved INTEGER HIDDEN", KEY_NONE},
    [DEPTH] = {"call_depth INTEGER HIDDEN", KEY_NONE},
};

struct call_rows {
    struct store *store;
    struct call_reader *reader;
    struct longest_reader *longest; /* instead */
    const struct call *call;
};

static void close_rows(void *state)
{
    struct call_rows *rows = state;
    calls_close(rows->reader);
    longest_close(rows->longest);
    *rows = (struct call_rows){0};
}

static bool open_rows(void *state, const struct request *request, struct error *error)
{
    struct call_rows *rows = state;
    close_rows(rows);
    rows->store = request->store;
    if (request->longest_first)
        rows->longest = longest_open(request->store, &request->range, request->calls,
                                     request->longest_first == KEY_DURATION, error);
    else
        rows->reader =
            calls_open(request->store, &request->range,
                       request->by_function ? &request->functions : NULL, request->calls, error);
    return rows->reader || rows->longest;
}

static int next_row(void *state, struct error *error)
{
    struct call_rows *rows = state;
    bool ok = rows->longest ? longest_next(rows->longest, &rows->call, error)
                            : calls_next(rows->reader, &rows->call, error);
    return ok ? rows->call != NULL : -1;
}

static bool give_column(void *state, int column, sqlite3_context *result, struct error *error)
{
    const struct call_rows *rows = state;
    const struct call *call = rows->call;
    struct function_name name;
    switch (column) {
    case THREAD_ID:
        return give_id(result, call->thread);
    case THREAD:
        return give_text(result, store_thread(rows->store, call->thread)->label);
    case INDEX:
        return give_number(result, call->index);
    case END_INDEX:
        return give_number(result, call_last_index(call));
    case INSTRUCTIONS:
        return give_number(result, call->instructions);
    case NS:
        return give_number(result, call_times(rows->store, call).ns);
    case DURATION_NS:
        return give_number(result, call_times(rows->store, call).duration_ns);
    case FUNCTION:
    case MODULE:
    case CALLER:
        return function_name(rows->store, column == CALLER ? call->caller : call->function, &name,
                             error) &&
               give_text(result, column == MODULE ? name.module : name.name);
    case FUNCTION_ID:
        return give_id(result, call->function);
    case CALLER_ID:
        return give_id(result, call->caller);
    case KIND:
        return give_text(result, frame_kind_name(call->kind));
    case WHY_INCOMPLETE:
        return give_text(result, shortfall_name(call));
    case DEPTH:
        return give_number(result, call->depth);
    case MOVED:
        return give_number(result, call->moved);
    default:
        return give_number(result, call->complete);
    }
}

static uint64_t identify_row(const void *state)
{
    const struct call *call = ((const struct call_rows *)state)->call;
    return row_identity(call->thread, call->index, call->end_index ^ map_hash(call->function));
}

const struct sql_table calls_table = {
    "calls",  columns,     COUNT_OF(columns), .rows = 1e8, sizeof(struct call_rows), open_rows,
    next_row, give_column, identify_row,      close_rows,  .planner = &key_planner,
};
