#include "query/engine/hits.h"

#include "query/engine/cursor.h"
#include "query/engine/events.h"
#include "query/engine/inlining.h"
#include "query/engine/text.h"

#define VALUE_PREFIX "ptwrite="

struct hit_source {
    const struct hit *next; /* NULL after the last */
    bool is_due;            /* `next` is still to be found */

    struct target target;
    struct finder finder;

    bool by_value;
    uint64_t value;
    struct range after; /* the event follows its instruction */
    struct event_reader events;
    struct cursor cursor;
    struct hit written;
};

static bool open_values(const struct hits *hits, const char *text, struct hit_source *source,
                        struct error *error)
{
    if (!parse_count(text, &source->value) && !parse_address(text, &source->value))
        return fail_usage(
            error, "'%s' is not a value: write " VALUE_PREFIX "42 or " VALUE_PREFIX "0x2a", text);
    vec_each (span, hits->range)
        if (span->first < span->end)
            vec_push(&source->after, span_of(span->thread, span->first, span->end + 1));
    source->by_value = true;
    source->cursor.scan.store = hits->store;
    return events_open(&source->events, hits->store, &source->after, hits->reverse, error);
}

bool hits_add(struct hits *hits, struct inquiry *inquiry, const char *target, struct error *error)
{
    if (hits->sources.count == MAX_TARGETS)
        return fail_usage(error, "a search can have %d targets at most", MAX_TARGETS);
    struct hit_source *source = alloc_zeroed(1, sizeof *source);
    source->is_due = true;
    source->target.line_starts = hits->line_starts;
    vec_push(&hits->sources, source);
    if (strncmp(target, VALUE_PREFIX, strlen(VALUE_PREFIX)) == 0)
        return open_values(hits, target + strlen(VALUE_PREFIX), source, error);
    struct store *store = inquiry->store, *base = inquiry->store = store_base(store);
    inquiry->uses_statements |=
        hits->line_starts && !target_is_function(target) && strchr(target, ':'); /* a line */
    bool ok = target_is_function(target)
                  ? inquiry_find_functions(inquiry, target, &source->target.functions, error) ||
                        target_of_other_name(base, target, &source->target, error)
                  : target_parse(base, target, &source->target, error);
    ok = ok && find_open(&source->finder, inquiry->store, &source->target, hits->range,
                         hits->reverse, error);
    inquiry->store = store;
    return ok;
}

static bool is_wanted(const struct hits *hits, const struct hit_source *source,
                      const struct thread_event *found)
{
    const struct event *event = &found->event;
    if ((event->kind != EVENT_PTWRITE && event->kind != EVENT_INSTRUMENTATION) ||
        event->value != source->value)
        return false;
    vec_each (span, hits->range)
        if (span->thread == found->thread)
            return span_has(span, event->index - 1);
    return false;
}

static bool next_value(const struct hits *hits, struct hit_source *source, struct error *error)
{
    const struct thread_event *found;
    source->next = NULL;
    do {
        if (!events_next(&source->events, &found, error))
            return false;
    } while (found && !is_wanted(hits, source, found));
    if (!found)
        return true;
    const struct traced_instruction *instruction;
    if (!cursor_seek(&source->cursor, found->thread, found->event.index - 1, hits->reverse,
                     error) ||
        !(instruction = cursor_instruction(&source->cursor, error)))
        return false;
    source->written = (struct hit){found->thread, instruction->execution, instruction->index};
    source->next = &source->written;
    return true;
}

static int compare_hits(const struct hits *hits, const struct hit *a, const struct hit *b)
{
    uint64_t a_time = store_order_time(hits->store, a->execution.tsc),
             b_time = store_order_time(hits->store, b->execution.tsc);
    int order = a->thread == b->thread ? ORDER_OF(a->index, b->index)
                : a_time != b_time     ? ORDER_OF(a_time, b_time)
                                       : ORDER_OF(a->thread->id, b->thread->id);
    return hits->reverse ? -order : order;
}

bool hits_next(struct hits *hits, const struct hit **hit, struct error *error)
{
    const struct hit *first = *hit = NULL;
    for (size_t i = 0; i < hits->sources.count; i++) {
        struct hit_source *source = hits->sources.data[i];
        if (source->is_due &&
            !(source->by_value ? next_value(hits, source, error)
                               : find_next(&source->finder, &source->next, error)))
            return false;
        source->is_due = false;
        int order = !source->next ? 1 : first ? compare_hits(hits, source->next, first) : -1;
        if (order <= 0) {
            hits->targets = (order ? 0 : hits->targets) | UINT64_C(1) << i;
            first = source->next;
        }
    }
    for (size_t i = 0; first && i < hits->sources.count; i++)
        hits->sources.data[i]->is_due = hits->targets >> i & 1;
    *hit = first;
    return true;
}

void hits_close(struct hits *hits)
{
    vec_each (item, &hits->sources) {
        struct hit_source *source = *item;
        find_close(&source->finder);
        target_release(&source->target);
        events_close(&source->events);
        cursor_release(&source->cursor);
        vec_free(&source->after);
        alloc_free(source);
    }
    vec_free(&hits->sources);
}
