#include "query/export/marks.h"

#include "query/analysis/call_parts.h"
#include "query/engine/gaps.h"
#include "query/export/timebase.h"

struct marker {
    struct scan scan;
    struct timebase timebase;
    enum axis axis;
    uint64_t max_depth, too_deep;
    struct mark_visitor visitor;
    struct error *error;
    bool failed;

    uint64_t index; /* of `now`; UNKNOWN at the start of a span */
    struct boundary now;
    struct gaps_seen gaps;
    vec(struct timeline_mark) open;
    struct timeline_mark
        pause;          /* lasts until the next event or instruction; none without a thread */
    uint64_t marked_to; /* the end of the last pause */
};

static void give_up(struct marker *marker)
{
    marker->failed = true;
    scan_stop(&marker->scan);
}

static void pass(struct marker *marker, const struct timeline_mark *mark)
{
    if (!marker->failed && !marker->visitor.visit(marker->visitor.context, mark, marker->error))
        give_up(marker);
}

static void end_pause(struct marker *marker, uint64_t ns)
{
    marker->marked_to = marker->pause.end = ns;
    if (marker->pause.thread)
        pass(marker, &marker->pause);
    marker->pause.thread = 0;
}

static void move_to(struct marker *marker, uint64_t index)
{
    if (index == marker->index || marker->failed)
        return;
    uint64_t least = marker->index == UNKNOWN ? 0 : marker->now.departure + 1;
    end_pause(marker, marker->now.departure);
    marker->index = index;
    struct boundary *now = &marker->now;
    if (marker->axis == AXIS_INSTRUCTIONS) {
        now->arrival = now->departure = index * NS_PER_INSTRUCTION;
    } else if (timebase_boundary(&marker->timebase, index, now, marker->error)) {
        /* Viewers cannot order what happens in one nanosecond, so each step takes one if it can. */
        now->arrival = MAX_OF(now->arrival, MIN_OF(least, now->limit));
        now->departure = MAX_OF(now->departure, now->arrival);
    } else {
        give_up(marker);
    }
    marker->marked_to = now->arrival;
}

/* Ends the call's current piece, and starts the next. */
static void cut(struct marker *marker, struct timeline_mark *call, bool complete)
{
    call->end = marker->now.arrival;
    call->count = marker->index - call->index;
    call->complete = complete && call->index == call->entry_index;
    if (call->count)
        pass(marker, call);
    call->index = marker->index;
    call->begin = marker->now.departure;
}

static void see_open(void *context, const struct call_part *part)
{
    struct marker *marker = context;
    if (part->depth >= marker->max_depth) {
        marker->too_deep++;
        return;
    }
    move_to(marker, part->index);
    vec_push(&marker->open, (struct timeline_mark){marker->now.departure, .index = part->index,
                                                   .entry_index = part->entry_index,
                                                   .thread = marker->scan.span.thread->id,
                                                   .function = part->function, .depth = part->depth,
                                                   .kind = MARK_OF_CALL, .detail = part->kind});
}

static void see_close(void *context, const struct call_part *part)
{
    struct marker *marker = context;
    if (part->depth >= marker->max_depth)
        return;
    move_to(marker, part->index + part->total.instructions);
    cut(marker, &marker->open.data[--marker->open.count], part->complete);
}

static void see_event(void *context, const struct event *event)
{
    struct marker *marker = context;
    const struct thread_row *thread = marker->scan.span.thread;
    bool gap = event_is_gap(event->kind) && gap_is_new(&marker->gaps, event);
    bool leaves = event->kind == EVENT_SWITCH_OUT && event->index < thread_end(thread);
    if (!gap && !leaves && event->kind != EVENT_SWITCH_IN)
        return;
    move_to(marker, event->index);
    if (gap && !marker->pause.thread) {
        end_pause(marker, marker->marked_to);
    } else {
        uint64_t ns = store_ns(marker->scan.store, event->tsc);
        ns = ns == UNKNOWN ? 0 : MIN_OF(ns, marker->now.departure);
        end_pause(marker, MAX_OF(ns, marker->marked_to));
    }
    if (!gap && !leaves)
        return;
    for (size_t i = marker->open.count; i--;)
        cut(marker, &marker->open.data[i], false);
    marker->pause = (struct timeline_mark){marker->marked_to,
                                           .index = event->index,
                                           .count = gap,
                                           .thread = thread->id,
                                           .kind = gap ? MARK_OF_GAP : MARK_OF_SWITCH,
                                           .detail = (uint8_t)event->kind};
}

bool range_marks(struct store *store, const struct range *range, enum axis axis, uint64_t max_depth,
                 struct mark_visitor visitor, uint64_t *too_deep, struct error *error)
{
    struct marker marker = {{.store = store},
                            {.store = store},
                            .max_depth = max_depth,
                            .visitor = visitor,
                            .error = error};
    struct part_observer observer = {&marker, see_open, see_close, .event = see_event};
    bool ok = true;
    for (const struct span *span = range->data; ok && span < range->data + range->count; span++) {
        /* A thread with events alone may lack times; its marks go to the start of the axis. */
        marker.axis = thread_has_ns(store, span->thread) ? axis : AXIS_INSTRUCTIONS;
        marker.index = UNKNOWN;
        marker.gaps = (struct gaps_seen){0};
        ok = (marker.axis != AXIS_TIME || timebase_start(&marker.timebase, span, error)) &&
             parts_of_span(&marker.scan, span, &observer, error);
        if (ok)
            end_pause(&marker, marker.now.departure);
        ok &= !marker.failed;
    }
    *too_deep = marker.too_deep;
    scan_release(&marker.scan);
    timebase_release(&marker.timebase);
    vec_free(&marker.open);
    return ok;
}
