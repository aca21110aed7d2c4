/* Workers replay the pieces of the range, and one at a time turns their logs into marks: each time
 * follows from those before it. */
#include "query/export/marks.h"

#include "query/engine/gaps.h"
#include "query/engine/parallel_scan.h"
#include "query/export/change_log.h"
#include "query/export/timebase.h"

struct open_call {
    uint64_t begin, index; /* of its current piece */
    uint64_t entry_index;
    uint32_t function;
    uint8_t kind;
};

struct marker {
    struct store *store;
    const struct range *range;
    enum axis wanted_axis;
    bool whole_calls;
    uint64_t max_depth;
    struct mark_receiver *receiver;
    struct error error;
    bool failed;

    const struct thread_row *thread;
    enum axis axis;
    struct timebase timebase;
    uint64_t index; /* of `now`; UNKNOWN at the start of a span */
    struct boundary now;
    struct gaps_seen gaps;
    vec(struct open_call) open;
    /* Those at `index`, which come after the calls that end there. The last one lasts until the
     * next event or instruction, if `paused`. */
    vec(struct timeline_mark) pauses;
    bool paused;
    uint64_t marked_to; /* the end of the last pause */
};

static void end_pause(struct marker *marker, uint64_t ns)
{
    marker->marked_to = ns;
    if (marker->paused)
        vec_last(&marker->pauses)->end = ns;
    marker->paused = false;
}

static void pass_pauses(struct marker *marker)
{
    end_pause(marker, marker->now.departure);
    vec_each (pause, &marker->pauses)
        marker->receiver->visit(marker->receiver->context, pause);
    marker->pauses.count = 0;
}

HOT void move_to(struct marker *marker, uint64_t index)
{
    if (index == marker->index)
        return;
    uint64_t least = marker->index == UNKNOWN ? 0 : marker->now.departure + 1;
    if (unlikely(marker->pauses.count))
        pass_pauses(marker);
    marker->index = index;
    struct boundary *now = &marker->now;
    if (marker->axis == AXIS_INSTRUCTIONS) {
        now->arrival = now->departure = index * NS_PER_INSTRUCTION;
    } else if (likely(timebase_boundary(&marker->timebase, index, now, &marker->error))) {
        /* Viewers cannot order what happens in one nanosecond, so each step takes one if it can. */
        now->arrival = MAX_OF(now->arrival, MIN_OF(least, now->limit));
        now->departure = MAX_OF(now->departure, now->arrival);
    } else {
        marker->failed = true;
    }
    marker->marked_to = now->arrival;
}

/* Ends the call's current piece. No limit keeps a callee without its caller, which is at least as
 * long by both measures. */
HOT void end_piece(struct marker *marker, const struct open_call *call, bool complete)
{
    struct mark_receiver *receiver = marker->receiver;
    uint64_t count = marker->index - call->index, length = marker->now.arrival - call->begin;
    if (unlikely(!count))
        return;
    if (length < receiver->min_duration || count < receiver->min_instructions)
        receiver->too_short++;
    else if (length < receiver->threshold)
        receiver->below_threshold++;
    else
        receiver->visit(receiver->context,
                        &(struct timeline_mark){call->begin, marker->now.arrival, call->index,
                                                count, call->entry_index, marker->thread->id,
                                                call->function, .kind = MARK_OF_CALL, call->kind,
                                                complete && call->index == call->entry_index});
}

HOT void open_call(struct marker *marker, uint64_t index, uint64_t entry_index, uint32_t function,
                   uint8_t kind)
{
    move_to(marker, index);
    *vec_add(&marker->open) =
        (struct open_call){marker->now.departure, index, entry_index, function, kind};
}

HOT void close_call(struct marker *marker, uint64_t index, bool complete)
{
    move_to(marker, index);
    /* Only in a damaged store do two pieces disagree about the stack between them. */
    if (likely(marker->open.count))
        end_piece(marker, &marker->open.data[--marker->open.count], complete);
}

static void see_event(struct marker *marker, const struct event *event)
{
    bool gap = event_is_gap(event->kind) && gap_is_new(&marker->gaps, event);
    bool leaves = event->kind == EVENT_SWITCH_OUT && event->index < thread_end(marker->thread);
    if (!gap && !leaves && event->kind != EVENT_SWITCH_IN)
        return;
    move_to(marker, event->index);
    if (!gap || marker->paused) {
        uint64_t ns = store_ns(marker->store, event->tsc);
        ns = ns == UNKNOWN ? 0 : MIN_OF(ns, marker->now.departure);
        end_pause(marker, MAX_OF(ns, marker->marked_to));
    }
    if (!gap && !leaves)
        return;
    for (size_t i = gap || !marker->whole_calls ? marker->open.count : 0; i--;) {
        struct open_call *call = &marker->open.data[i];
        end_piece(marker, call, false);
        call->index = marker->index;
        call->begin = marker->now.departure;
    }
    vec_push(&marker->pauses, (struct timeline_mark){marker->marked_to, .index = event->index,
                                                     .count = gap, .thread = marker->thread->id,
                                                     .kind = gap ? MARK_OF_GAP : MARK_OF_SWITCH,
                                                     .detail = (uint8_t)event->kind});
    marker->paused = true;
}

static void start_span(struct marker *marker, const struct span *span)
{
    /* A thread with events alone may lack times; its marks go to the start of the axis. */
    marker->axis =
        thread_has_ns(marker->store, span->thread) ? marker->wanted_axis : AXIS_INSTRUCTIONS;
    marker->thread = span->thread;
    marker->index = UNKNOWN;
    marker->gaps = (struct gaps_seen){0};
    marker->open.count = 0;
    marker->failed =
        marker->axis == AXIS_TIME && !timebase_start(&marker->timebase, span, &marker->error);
}

static void see_rare(struct marker *marker, const struct rare_change *change)
{
    const struct call_part *part = &change->part;
    if (change->kind == RARE_SPAN_START)
        start_span(marker, change->span);
    else if (change->kind == RARE_SPAN_END)
        pass_pauses(marker);
    else if (change->kind == RARE_OPEN)
        open_call(marker, change->index, part->entry_index, part->function, part->kind);
    else if (change->kind == RARE_CLOSE)
        close_call(marker, change->index, part->completes);
    else if (change->kind == RARE_EVENT)
        see_event(marker, &change->event);
}

struct piece {
    struct change_log log;
    bool failed;
};

static bool log_piece(const void *context, void *result, struct scan *scan, const struct span *span,
                      struct error *error)
{
    const struct marker *marker = context;
    struct piece *piece = result;
    piece->failed =
        !change_log_add(&piece->log, scan, span, span_before_cutting(marker->range, span),
                        marker->max_depth, error);
    return !piece->failed;
}

static void follow_piece(void *context, void *result)
{
    struct marker *marker = context;
    struct piece *piece = result;
    const struct rare_change *rare = piece->log.rare.data;
    const struct change *change = piece->log.changes.data;
    uint64_t index = 0;
    marker->failed |= piece->failed;
    for (size_t left = piece->log.changes.count; left && !marker->failed; left--, change++) {
        index += change->advance;
        if (change->kind == CHANGE_ENTER) {
            open_call(marker, index, index, change->function, change->frame_kind);
        } else if (likely(change->kind == CHANGE_RETURN)) {
            close_call(marker, index, true);
        } else {
            index = rare->index;
            see_rare(marker, rare++);
        }
    }
    marker->receiver->too_deep += piece->log.too_deep;
    change_log_release(&piece->log);
}

bool range_marks(struct store *store, const struct range *range, enum axis axis, bool whole_calls,
                 struct mark_receiver *receiver, struct error *error)
{
    struct marker marker = {
        store, range, axis, whole_calls, receiver->max_depth, receiver, .timebase.store = store};
    struct parallel_scan question = {&marker, sizeof(struct piece), log_piece, follow_piece};
    bool ok = parallel_scan_run_short(store, range, &question, error);
    if (ok && marker.failed)
        *error = marker.error;
    timebase_release(&marker.timebase);
    vec_free(&marker.open);
    vec_free(&marker.pauses);
    return ok && !marker.failed;
}
