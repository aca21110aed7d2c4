/* Parts open late, once an instruction has run in them: until then more frames may come and go. */
#include "query/analysis/call_parts.h"

#include "query/analysis/frames.h"

/* The time that has counted up to some point. */
struct reading {
    uint64_t ns;
    struct waits waits;
};

struct open_part {
    struct call_part part;
    struct reading start;
};

/* When a frame was pushed or a stack resumed. */
struct arrival {
    uint64_t index;
    struct reading reading;
};

struct splitter {
    struct scan *scan;
    const struct span *span;
    const struct part_observer *observer;
    const struct call *only;
    const struct window_wait *wait;
    struct error *error;
    bool failed, running;
    size_t base; /* the frames below depth 0 */
    vec(struct open_part) open;
    uint32_t stubs[64]; /* some functions that are known to be stubs, by their low bits */
    uint64_t index;

    uint64_t ns, from_ns, to_ns; /* the replay's time, and the window */
    uint64_t counted_ns;
    struct waits waits;
    struct arrival resumed;
    vec(struct arrival) pushed; /* by depth, of frames that were pushed since `resumed` */
};

static void give_up(struct splitter *splitter)
{
    splitter->failed = true;
    scan_stop(splitter->scan);
}

static bool is_stub(struct splitter *splitter, const struct frame *frame)
{
    uint32_t *known = &splitter->stubs[frame->function % COUNT_OF(splitter->stubs)];
    if (!frame->shape.forwards || *known == frame->function)
        return frame->shape.forwards;
    int stub = frame_is_stub(splitter->scan->store, frame, splitter->error);
    if (stub < 0)
        give_up(splitter);
    if (stub)
        *known = frame->function;
    return stub;
}

static struct reading read_meters(const struct splitter *splitter)
{
    return (struct reading){splitter->counted_ns, splitter->waits};
}

/* Time can pass between a frame's arrival and its first instruction. */
static struct reading start_of(const struct splitter *splitter, size_t depth)
{
    if (depth < splitter->pushed.count && splitter->pushed.data[depth].index == splitter->index)
        return splitter->pushed.data[depth].reading;
    return splitter->resumed.index == splitter->index ? splitter->resumed.reading
                                                      : read_meters(splitter);
}

static const struct call_part *add_part(struct splitter *splitter, const struct frame *frame,
                                        uint64_t index, uint64_t ns, struct reading start)
{
    uint32_t depth = (uint32_t)splitter->open.count;
    bool begins = frame->entered && frame->entry_index == index && !splitter->wait;
    struct open_part *open = vec_add(&splitter->open);
    *open = (struct open_part){{index, ns, frame->entry_index, frame->function, depth,
                                frame->shape.kind, .begins = begins},
                               start};
    return &open->part;
}

static void open_parts(struct splitter *splitter, struct call_stack stack)
{
    size_t end = stack.depth;
    end -= end > splitter->base + 1 && !splitter->observer->with_stubs &&
           is_stub(splitter, &stack.frames[end - 1]);
    for (size_t depth = splitter->base + splitter->open.count; depth < end; depth++) {
        const struct call_part *part = add_part(splitter, &stack.frames[depth], splitter->index,
                                                splitter->ns, start_of(splitter, depth));
        if (splitter->observer->open)
            splitter->observer->open(splitter->observer->context, part);
    }
}

/* Accounts for the instructions since the last callback, which ran below the `new_frames`.
 * Returns the depth of that stack. */
static inline size_t catch_up(struct splitter *splitter, size_t new_frames)
{
    uint64_t index = scan_index(splitter->scan);
    struct call_stack stack = scan_stack(splitter->scan);
    stack.depth -= new_frames;
    if (index == splitter->index || !splitter->running)
        return stack.depth;
    if (splitter->base + splitter->open.count < stack.depth)
        open_parts(splitter, stack);
    splitter->index = index;
    return stack.depth;
}

static void close_part(struct splitter *splitter, bool completes)
{
    struct open_part *open = &splitter->open.data[--splitter->open.count];
    struct call_part *part = &open->part;
    part->total = (struct cost){splitter->wait ? 0 : splitter->index - part->index,
                                splitter->counted_ns - open->start.ns};
    part->waits = waits_less(splitter->waits, open->start.waits);
    part->completes = completes;
    if (splitter->observer->close)
        splitter->observer->close(splitter->observer->context, part);
}

static void see_enter(void *context, const struct frame *frame)
{
    (void)frame;
    struct splitter *splitter = context;
    size_t depth = catch_up(splitter, 1);
    while (splitter->pushed.count <= depth)
        vec_push(&splitter->pushed, (struct arrival){.index = UNKNOWN});
    splitter->pushed.data[depth] = (struct arrival){splitter->index, read_meters(splitter)};
}

static bool is_complete_row(struct splitter *splitter, uint64_t id)
{
    struct frame_row row = {0};
    if (!store_frame(splitter->scan->store, id, &row, splitter->error))
        give_up(splitter);
    return row.call.complete;
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    struct splitter *splitter = context;
    size_t depth = catch_up(splitter, 0);
    if (call && splitter->observer->call)
        splitter->observer->call(splitter->observer->context, call);
    if (!splitter->open.count || splitter->base + splitter->open.count != depth)
        return;
    close_part(splitter,
               call ? call->complete : frame->entered && is_complete_row(splitter, frame->row));
    splitter->running = splitter->open.count || !splitter->only;
}

static void pass_time(struct splitter *splitter, uint64_t ns)
{
    uint64_t first = MAX_OF(splitter->ns, splitter->from_ns), last = MIN_OF(ns, splitter->to_ns);
    if (first < last && !replay_in_gap(splitter->scan->replay))
        splitter->counted_ns += last - first;
    splitter->ns = ns;
}

static void see_wait(void *context, const struct wait *wait)
{
    struct splitter *splitter = context;
    catch_up(splitter, 0);
    waits_add(&splitter->waits, wait_within(wait, splitter->from_ns, splitter->to_ns));
}

static void see_suspend(void *context)
{
    struct splitter *splitter = context;
    catch_up(splitter, 0);
    if (splitter->wait && splitter->scan->phase == SCAN_AFTER) {
        struct wait last;
        if (replay_wait_until(splitter->scan->replay, splitter->wait->closing_ns, &last))
            see_wait(splitter, &last);
        pass_time(splitter, MAX_OF(splitter->ns, splitter->wait->closing_ns));
    }
    while (splitter->open.count)
        close_part(splitter, false);
    splitter->running = false;
}

static void see_resume(void *context)
{
    struct splitter *splitter = context;
    struct call_stack stack = scan_stack(splitter->scan);
    uint64_t ns = store_ns(splitter->scan->store, replay_tsc(splitter->scan->replay));
    splitter->ns = ns == UNKNOWN ? splitter->ns : ns;
    splitter->index = scan_index(splitter->scan);
    splitter->resumed = (struct arrival){splitter->index, read_meters(splitter)};
    splitter->pushed.count = 0;
    if (splitter->only && !stack_find_call(splitter->scan->store, stack, splitter->only,
                                           &splitter->base, splitter->error))
        give_up(splitter);
    splitter->running = !splitter->only || splitter->base < stack.depth;
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    struct splitter *splitter = context;
    catch_up(splitter, 0);
    pass_time(splitter, store_ns(splitter->scan->store, tsc));
    if (splitter->observer->time)
        splitter->observer->time(splitter->observer->context, index,
                                 MIN_OF(splitter->ns, splitter->to_ns));
}

static void see_event(void *context, const struct event *event)
{
    struct splitter *splitter = context;
    catch_up(splitter, 0);
    if (splitter->observer->event && span_has_event(splitter->span, event))
        splitter->observer->event(splitter->observer->context, event);
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct splitter *splitter = context;
    if (!splitter->running)
        return;
    struct call_stack stack = scan_stack(splitter->scan);
    if (splitter->base + splitter->open.count < stack.depth)
        open_parts(splitter, stack);
    if (splitter->open.count && splitter->observer->execute)
        splitter->observer->execute(splitter->observer->context, at, index, count);
}

static void see_batch(void *context, const struct replay_batch *batch)
{
    struct splitter *splitter = context;
    struct call_stack stack = scan_stack(splitter->scan);
    if (splitter->running && splitter->base + splitter->open.count < batch->depth)
        open_parts(splitter, (struct call_stack){stack.frames, batch->depth});
    if (batch->count)
        pass_time(splitter, batch->steps[batch->count - 1].ns);
    if (!splitter->running || !splitter->open.count) {
        if (batch->count && splitter->scan->observer->time && splitter->observer->time)
            splitter->observer->time(splitter->observer->context, batch->end, splitter->ns);
        return;
    }

    struct replay_batch inside = *batch;
    inside.first = MAX_OF(batch->first, splitter->span->first);
    splitter->observer->batch(splitter->observer->context, &inside);
    splitter->index = batch->end;
    for (size_t depth = batch->depth; depth < stack.depth; depth++) {
        const struct frame *frame = &stack.frames[depth];
        struct reading start = read_meters(splitter);
        start.ns -= splitter->ns - frame->entry_ns;
        if (frame->shape.forwards && !splitter->observer->with_stubs)
            continue;
        const struct call_part *part =
            add_part(splitter, frame, frame->entry_index, frame->entry_ns, start);
        if (frame->shape.forwards) /* its entry is no step */
            splitter->observer->open(splitter->observer->context, part);
    }
}

static bool split(struct splitter splitter)
{
    const struct store *store = splitter.scan->store;
    const struct span span = *splitter.span;
    bool timed = thread_has_ns(store, span.thread);
    if (timed && span.thread->first_tsc != UNKNOWN)
        splitter.ns = store_ns(store, span.thread->first_tsc);
    splitter.from_ns = span.from_tsc == UNKNOWN ? 0 : store_ns(store, span.from_tsc);
    splitter.to_ns = store_ns(store, span.to_tsc);

    struct replay_observer replayed = {
        &splitter,   see_execute,          see_event,       see_enter, see_leave,
        see_suspend, .resume = see_resume, .wait = see_wait};
    replayed.time = timed ? see_time : NULL;
    replayed.batch = splitter.observer->batch ? see_batch : NULL;
    bool ok = scan_run(splitter.scan, &span, &replayed, splitter.error) && !splitter.failed;
    vec_free(&splitter.open);
    vec_free(&splitter.pushed);
    return ok;
}

bool parts_of_span(struct scan *scan, const struct span *span, const struct part_observer *observer,
                   struct error *error)
{
    return parts_of_call_in(scan, NULL, span, observer, error);
}

bool parts_of_wait(struct scan *scan, const struct window_wait *wait,
                   const struct part_observer *observer, struct error *error)
{
    return split((struct splitter){scan, &wait->after, observer, .wait = wait, .error = error});
}

bool parts_of_call(struct scan *scan, const struct call *call, const struct part_observer *observer,
                   struct error *error)
{
    struct span span = call_span(scan->store, call);
    return parts_of_call_in(scan, call, &span, observer, error);
}

bool parts_of_call_in(struct scan *scan, const struct call *call, const struct span *span,
                      const struct part_observer *observer, struct error *error)
{
    return split((struct splitter){scan, span, observer, call && call->function ? call : NULL,
                                   .error = error});
}
