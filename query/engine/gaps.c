#include "query/engine/gaps.h"

#include "query/engine/text.h"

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
    text->count = 0;
    if (!event_is_gap(event->kind))
        append_text(text, exception_name(event).text);
    else if (!store_gap_message(store, thread, event, text, error))
        return false;
    *message = text->count ? buffer_string(text) : NULL;
    return true;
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
