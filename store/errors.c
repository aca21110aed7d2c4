#include "store/errors.h"

#include <inttypes.h>

static enum event_kind gap_kind(const char *name)
{
    enum event_kind kind = EVENT_FIRST_GAP;
    while (kind < EVENT_KIND_END && strcmp(event_name(kind), name) != 0)
        kind++;
    return kind;
}

bool span_each_gap(struct store *store, const struct span *span,
                   bool (*visit)(void *context, const struct error_row *gap), void *context,
                   struct error *error)
{
    sqlite3_stmt *rows =
        database_query(&store->database, error,
                       "SELECT id, insn_index, tsc, ip, kind, count, message FROM errors "
                       "WHERE thread_id = ? AND insn_index BETWEEN ? AND ? ORDER BY insn_index, id",
                       "duu", span->thread->id, span->first, span->end);
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0) {
        struct error_row gap = {
            .id = column_u64(rows, 0),
            .thread = span->thread->id,
            .event = {column_u64(rows, 1), column_u64(rows, 2), column_u64(rows, 3), UNKNOWN,
                      .kind = gap_kind(column_text(rows, 4))},
            .count = column_u64(rows, 5),
            .message = column_text(rows, 6),
        };
        bool known = gap.event.kind != EVENT_KIND_END;
        if (!known || (span_has_event(span, &gap.event) && !visit(context, &gap))) {
            sqlite3_reset(rows);
            return known ||
                   store_damaged(store, error, "error %" PRIu64 " is of no known kind", gap.id);
        }
    }
    return !step;
}

bool store_gap_message(struct store *store, const struct thread_row *thread,
                       const struct event *event, struct buffer *text, struct error *error)
{
    sqlite3_stmt *row = database_query(
        &store->database, error,
        "SELECT message FROM errors WHERE thread_id = ? AND insn_index = ? AND kind = ? "
        "ORDER BY ip IS NOT ?, id",
        "dutu", thread->id, event->index, event_name(event->kind), event->ip);
    int found = database_step(&store->database, row, error);
    if (found > 0)
        buffer_append(text, column_text(row, 0), strlen(column_text(row, 0)));
    sqlite3_reset(row);
    return found >= 0;
}

static bool find_gap(struct store *store, const char *sql, const struct thread_row *thread,
                     uint64_t index, uint64_t *gap, struct error *error)
{
    sqlite3_stmt *row = database_query(&store->database, error, sql, "du", thread->id, index);
    int step = database_step(&store->database, row, error);
    *gap = step > 0 ? column_u64(row, 0) : UNKNOWN;
    sqlite3_reset(row);
    return step >= 0;
}

bool last_gap_before(struct store *store, const struct thread_row *thread, uint64_t index,
                     uint64_t *gap, struct error *error)
{
    return find_gap(store,
                    "SELECT insn_index FROM errors WHERE thread_id = ? AND "
                    "insn_index <= ? ORDER BY 1 DESC LIMIT 1",
                    thread, index, gap, error);
}

bool first_gap_after(struct store *store, const struct thread_row *thread, uint64_t index,
                     uint64_t *gap, struct error *error)
{
    return find_gap(store,
                    "SELECT insn_index FROM errors WHERE thread_id = ? AND "
                    "insn_index > ? ORDER BY 1 LIMIT 1",
                    thread, index, gap, error);
}
