#include "query/adapters/sql/table.h"
#include "query/engine/events.h"
#include "query/engine/gaps.h"

enum { THREAD_ID, THREAD, INDEX, EVENT, IP, VALUE, TSC, NS, GAP, MESSAGE };

static const struct sql_column columns[] = {
    [THREAD_ID] = {"thread_id INTEGER", KEY_THREAD_ID},
    [THREAD] = {"thread TEXT", KEY_THREAD},
    [INDEX] = {"insn_index INTEGER", KEY_INDEX},
    [EVENT] = {"event TEXT", KEY_NONE},
    [IP] = {"ip INTEGER", KEY_NONE},
    [VALUE] = {"value INTEGER", KEY_NONE},
    [TSC] = {"tsc INTEGER", KEY_TSC},
    [NS] = {"ns INTEGER", KEY_NS},
    [GAP] = {"gap INTEGER", KEY_NONE},
    [MESSAGE] = {"message TEXT", KEY_NONE},
};

struct event_rows {
    struct event_reader reader;
    const struct thread_event *current;
    struct buffer message;
};

static bool open_rows(void *state, const struct request *request, struct error *error)
{
    struct event_rows *rows = state;
    events_close(&rows->reader);
    return events_open(&rows->reader, request->store, &request->range, request->reverse, error);
}

static int next_row(void *state, struct error *error)
{
    struct event_rows *rows = state;
    return events_next(&rows->reader, &rows->current, error) ? rows->current != NULL : -1;
}

static bool give_column(void *state, int column, sqlite3_context *result, struct error *error)
{
    struct event_rows *rows = state;
    struct store *store = rows->reader.order.store;
    const struct thread_row *thread = rows->current->thread;
    const struct event *event = &rows->current->event;
    const char *message;
    switch (column) {
    case THREAD_ID:
        return give_id(result, thread->id);
    case THREAD:
        return give_text(result, thread->label);
    case INDEX:
        return give_number(result, event->index);
    case EVENT:
        return give_text(result, event_name(event->kind));
    case IP:
        return give_number(result, event->ip);
    case VALUE:
        if (event_has_value(event))
            sqlite3_result_int64(result, (int64_t)event->value);
        return true;
    case TSC:
        return give_number(result, event->tsc);
    case NS:
        return give_number(result, store_ns(store, event->tsc));
    case GAP:
        return give_number(result, event_is_gap(event->kind));
    default:
        return event_message(store, thread, event, &rows->message, &message, error) &&
               give_text(result, message);
    }
}

static uint64_t identify_row(const void *state)
{
    const struct thread_event *current = ((const struct event_rows *)state)->current;
    return row_identity(current->thread->id, current->event.index, current->serial);
}

static void close_rows(void *state)
{
    struct event_rows *rows = state;
    events_close(&rows->reader);
    vec_free(&rows->message);
}

const struct sql_table events_table = {
    "events",
    columns,
    COUNT_OF(columns),
    .has_events = true,
    .reverses = true,
    .rows = 1e6,
    sizeof(struct event_rows),
    open_rows,
    next_row,
    give_column,
    identify_row,
    close_rows,
    .planner = &key_planner,
};
