#include "query/engine/scan.h"

#include "query/engine/chunks.h"

/* In chunks at the span's edges, these stand between the replay and the observer. */

static void pass_execute(void *context, const struct placed_block *at, uint64_t index,
                         unsigned count)
{
    struct scan *scan = context;
    scan->observer->execute(scan->observer->context, at, index, count);
}

static void pass_batch(void *context, const struct replay_batch *batch)
{
    struct scan *scan = context;
    scan->observer->batch(scan->observer->context, batch);
}

static void pass_event(void *context, const struct event *event)
{
    struct scan *scan = context;
    if (scan->observer->event && span_has_event(&scan->span, event))
        scan->observer->event(scan->observer->context, event);
}

static void pass_time(void *context, uint64_t index, uint64_t tsc)
{
    struct scan *scan = context;
    if (scan->phase == SCAN_INSIDE && scan->observer->time)
        scan->observer->time(scan->observer->context, index, tsc);
}

static void pass_wait(void *context, const struct wait *wait)
{
    struct scan *scan = context;
    if (scan->phase == SCAN_INSIDE)
        scan->observer->wait(scan->observer->context, wait);
}

static void pass_resume(void *context)
{
    struct scan *scan = context;
    if (scan->phase == SCAN_INSIDE && scan->observer->resume)
        scan->observer->resume(scan->observer->context);
}

static bool at_end(const struct scan *scan)
{
    return replay_index(scan->replay) >= scan->span.end;
}

static void close_span(struct scan *scan)
{
    bool open = scan->phase == SCAN_INSIDE && !scan->stopped;
    scan->phase = SCAN_AFTER;
    if (open && scan->observer->suspend)
        scan->observer->suspend(scan->observer->context);
}

static void pass_suspend(void *context)
{
    struct scan *scan = context;
    if (at_end(scan))
        close_span(scan);
    else if (scan->observer->suspend)
        scan->observer->suspend(scan->observer->context);
}

static bool is_observed(const struct scan *scan, const struct frame *frame)
{
    uint32_t only = scan->observer->only_function;
    return scan->phase == SCAN_INSIDE && (!only || only == frame->function);
}

static void pass_enter(void *context, const struct frame *frame)
{
    struct scan *scan = context;
    if (at_end(scan)) {
        scan->frames_past_end = 1;
        close_span(scan);
    } else if (scan->observer->enter && is_observed(scan, frame)) {
        scan->observer->enter(scan->observer->context, frame);
    }
}

static void pass_leave(void *context, const struct frame *frame, const struct call *call)
{
    struct scan *scan = context;
    if (scan->observer->leave && is_observed(scan, frame))
        scan->observer->leave(scan->observer->context, frame, call);
}

static bool run_chunk(struct scan *scan, const struct chunk_row *chunk, struct error *error)
{
    const struct span *span = &scan->span;
    const struct replay_observer *observer = scan->observer;
    uint64_t chunk_end = chunk->first_index + chunk->instructions;
    uint64_t tsc = replay_tsc(scan->replay);
    if (!replay_load(scan->replay, chunk, error))
        return false;
    if (replay_tsc(scan->replay) != tsc && replay_tsc(scan->replay) != UNKNOWN)
        pass_time(scan, chunk->first_index, replay_tsc(scan->replay));
    if (scan->stopped)
        return true;

    if (scan->phase == SCAN_BEFORE) {
        struct replay_observer events = {scan, .event = pass_event};
        if (!replay_run(scan->replay, span->first, &events, error))
            return false;
        if (scan->stopped || chunk_end <= span->first || span->first == span->end)
            return true;
        scan->phase = SCAN_INSIDE;
        pass_resume(scan);
        if (scan->stopped)
            return true;
    }
    if (chunk_end < span->end)
        return replay_run(scan->replay, UNKNOWN, observer, error);

    struct replay_observer edge = {scan,
                                   .execute = observer->execute ? pass_execute : NULL,
                                   .event = pass_event,
                                   .enter = pass_enter,
                                   .leave = pass_leave,
                                   .suspend = pass_suspend,
                                   .resume = pass_resume,
                                   .time = observer->time ? pass_time : NULL,
                                   .batch = observer->batch ? pass_batch : NULL,
                                   .wait = observer->wait ? pass_wait : NULL};
    if (!replay_run(scan->replay, span->end, &edge, error))
        return false;
    uint64_t index = replay_execution_index(scan->replay);
    if (!scan->stopped && index < span->end && observer->execute)
        pass_execute(scan, replay_next_block(scan->replay), index, (unsigned)(span->end - index));
    return true;
}

struct replay *scan_replay(struct scan *scan)
{
    if (!scan->replay)
        scan->replay = replay_create(scan->store);
    return scan->replay;
}

static void begin(struct scan *scan, const struct span *span,
                  const struct replay_observer *observer)
{
    struct replay *replay = scan_replay(scan);
    *scan = (struct scan){scan->store, replay, *span, observer, .phase = SCAN_BEFORE};
}

bool scan_run(struct scan *scan, const struct span *span, const struct replay_observer *observer,
              struct error *error)
{
    begin(scan, span, observer);
    struct ordinals ordinals;
    if (!span_ordinals(scan->store, &scan->span, &ordinals, error))
        return false;
    for (uint64_t ordinal = ordinals.first; ordinal < ordinals.end && !scan->stopped; ordinal++) {
        struct chunk_row chunk;
        if (!chunk_by_ordinal(scan->store, scan->span.thread, ordinal, &chunk, error) ||
            !run_chunk(scan, &chunk, error))
            return false;
    }
    close_span(scan);
    return true;
}

static bool run_to(struct scan *scan, uint64_t ordinal, uint64_t index, struct error *error)
{
    struct chunk_row chunk;
    return chunk_by_ordinal(scan->store, scan->span.thread, ordinal, &chunk, error) &&
           replay_load(scan->replay, &chunk, error) && replay_run(scan->replay, index, NULL, error);
}

bool scan_from_chunk(struct scan *scan, const struct span *span, uint64_t ordinal,
                     const struct replay_observer *observer, struct error *error)
{
    begin(scan, span, observer);
    struct chunk_row chunk;
    /* A gap or a wait shows only in the chunks since the last instruction. */
    if (!chunk_by_index(scan->store, span->thread, span->first - 1, &chunk, error))
        return false;
    for (uint64_t before = chunk.ordinal; before < ordinal; before++)
        if (!run_to(scan, before, UNKNOWN, error))
            return false;
    if (!chunk_by_ordinal(scan->store, span->thread, ordinal, &chunk, error))
        return false;
    scan->phase = SCAN_INSIDE;
    pass_resume(scan);
    if (!run_chunk(scan, &chunk, error))
        return false;
    close_span(scan);
    return true;
}

bool scan_until_chunk(struct scan *scan, const struct span *span, uint64_t ordinal,
                      const struct replay_observer *observer, struct error *error)
{
    begin(scan, span, observer);
    if (!run_to(scan, ordinal - 1, span->first, error))
        return false;
    scan->phase = SCAN_INSIDE;
    pass_resume(scan);
    if (!replay_run(scan->replay, UNKNOWN, observer, error))
        return false;
    close_span(scan);
    return true;
}

struct cut_search {
    struct replay *replay;
    uint64_t index;
};

static void see_cut(void *context, const struct placed_block *at, uint64_t index, unsigned count)
{
    (void)at;
    struct cut_search *search = context;
    if (search->index != UNKNOWN)
        replay_pause(search->replay);
    else if (count > 1)
        search->index = index + 1;
}

/* Inlined calls begin and end inside executions. */
static void reject_cut(void *context, const struct frame *frame)
{
    struct cut_search *search = context;
    if (frame->shape.kind == FRAME_INLINE && replay_index(search->replay) == search->index)
        search->index = UNKNOWN;
}

static void reject_cut_at_end(void *context, const struct frame *frame, const struct call *call)
{
    (void)call;
    reject_cut(context, frame);
}

bool scan_find_cut(struct scan *scan, const struct chunk_row *chunk, uint64_t *index,
                   struct error *error)
{
    struct cut_search search = {scan_replay(scan), UNKNOWN};
    bool ok = replay_load(search.replay, chunk, error) &&
              replay_run(search.replay, UNKNOWN,
                         &(struct replay_observer){&search, .execute = see_cut, .enter = reject_cut,
                                                   .leave = reject_cut_at_end},
                         error);
    *index = search.index;
    return ok;
}

bool scan_seek(struct scan *scan, const struct thread_row *thread, uint64_t index,
               struct error *error)
{
    struct span span = span_of(thread, index, index + 1);
    begin(scan, &span, NULL);
    struct chunk_row chunk;
    return chunk_by_index(scan->store, thread, index, &chunk, error) &&
           replay_load(scan->replay, &chunk, error) && replay_run(scan->replay, index, NULL, error);
}

void scan_stop(struct scan *scan)
{
    scan->stopped = true;
    replay_pause(scan->replay);
}

struct call_stack scan_stack(const struct scan *scan)
{
    struct call_stack stack = replay_stack(scan->replay);
    stack.depth -= MIN_OF(scan->frames_past_end, stack.depth);
    return stack;
}

uint64_t scan_index(const struct scan *scan)
{
    if (scan->phase == SCAN_AFTER)
        return MIN_OF(scan->span.end, thread_end(scan->span.thread));
    uint64_t index = replay_index(scan->replay);
    return MAX_OF(index, scan->span.first);
}

void scan_release(struct scan *scan)
{
    replay_destroy(scan->replay);
    scan->replay = NULL;
}
