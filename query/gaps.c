#include "query/gaps.h"

#include <inttypes.h>

#include "query/text.h"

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

static bool keep_gap(void *context, const struct error_row *gap)
{
    struct gap_list *gaps = context;
    vec_push(&gaps->rows, *gap);
    vec_last(&gaps->rows)->message = arena_text(&gaps->messages, gap->message);
    return true;
}

bool span_gaps(struct store *store, const struct span *span, struct gap_list *gaps,
               struct error *error)
{
    return span_each_gap(store, span, keep_gap, gaps, error);
}

void gap_list_free(struct gap_list *gaps)
{
    vec_free(&gaps->rows);
    arena_free(&gaps->messages);
    *gaps = (struct gap_list){0};
}

bool event_message(struct store *store, const struct thread_row *thread, const struct event *event,
                   struct buffer *text, const char **message, struct error *error)
{
    *message = NULL;
    text->count = 0;
    if (!event_is_gap(event->kind)) {
        append_text(text, exception_name(event).text);
        *message = text->count ? buffer_string(text) : NULL;
        return true;
    }
    sqlite3_stmt *row = database_query(
        &store->database, error,
        "SELECT message FROM errors WHERE thread_id = ? AND insn_index = ? AND kind = ? "
        "ORDER BY ip IS NOT ?, id",
        "dutu", thread->id, event->index, event_name(event->kind), event->ip);
    int found = database_step(&store->database, row, error);
    if (found > 0) {
        append_text(text, column_text(row, 0));
        *message = buffer_string(text);
    }
    sqlite3_reset(row);
    return found >= 0;
}

static bool count_gap(void *context, const struct error_row *gap)
{
    struct gap_summary *summary = context;
    summary->count++;
    summary->by_kind[gap->event.kind - EVENT_FIRST_GAP]++;
    return true;
}

bool range_gap_summary(struct store *store, const struct range *range, struct gap_summary *summary,
                       struct error *error)
{
    *summary = (struct gap_summary){0};
    vec_each (span, range)
        if (!span_each_gap(store, span, count_gap, summary, error))
            return false;
    return true;
}

void append_gap_summary(struct buffer *out, const struct gap_summary *summary)
{
    append_format(out, "%s gap%s", count_text(summary->count).text, plural(summary->count));
    const char *separator = " (";
    for (enum event_kind kind = EVENT_FIRST_GAP; kind < EVENT_KIND_END; kind++) {
        uint64_t count = summary->by_kind[kind - EVENT_FIRST_GAP];
        if (count) {
            append_format(out, "%s%s %s", separator, count_text(count).text, event_name(kind));
            separator = ", ";
        }
    }
    append_text(out, summary->count ? ")" : "");
}

bool last_gap_before(struct store *store, const struct thread_row *thread, uint64_t index,
                     uint64_t *gap, struct error *error)
{
    sqlite3_stmt *row = database_query(&store->database, error,
                                       "SELECT insn_index FROM errors WHERE thread_id = ? AND "
                                       "insn_index <= ? ORDER BY 1 DESC LIMIT 1",
                                       "du", thread->id, index);
    int step = database_step(&store->database, row, error);
    *gap = step > 0 ? column_u64(row, 0) : UNKNOWN;
    sqlite3_reset(row);
    return step >= 0;
}

bool store_count_gaps(struct store *store, uint64_t *count, struct error *error)
{
    sqlite3_stmt *row = database_query(&store->database, error, "SELECT count(*) FROM errors", "");
    int step = database_step(&store->database, row, error);
    *count = step > 0 ? column_u64(row, 0) : 0;
    sqlite3_reset(row);
    return step >= 0;
}
