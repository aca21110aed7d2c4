/* Parts open late, once an instruction has run in them: until then more frames may come and go,
 * and the time of a stack that resumes after a gap is not known. */
#include "query/analysis/call_parts.h"

#include "query/analysis/frames.h"

struct splitter {
    struct scan *scan;
    const struct part_observer *observer;
    const struct call *only;
    struct error *error;
    bool failed, running;
    size_t base; /* the frames below depth 0 */
    vec(struct call_part) open;
    uint32_t stubs[64]; /* some functions that are known to be stubs, by their low bits */
    uint64_t index, ns;
    uint64_t gap_ns;   /* when a gap at `index` began, or UNKNOWN */
    uint64_t least_ns; /* of the last open or close: no part starts before it */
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

static void open_parts(struct splitter *splitter, struct call_stack stack)
{
    size_t depth = stack.depth;
    depth -= depth > splitter->base + 1 && is_stub(splitter, &stack.frames[depth - 1]);
    while (splitter->base + splitter->open.count < depth) {
        const struct frame *frame = &stack.frames[splitter->base + splitter->open.count];
        bool begins = frame->entered && frame->entry_index == splitter->index;
        uint64_t ns =
            begins && frame->entry_ns ? MIN_OF(frame->entry_ns, splitter->ns) : splitter->ns;
        splitter->least_ns = MAX_OF(splitter->least_ns, ns);
        vec_push(&splitter->open,
                 (struct call_part){splitter->index, splitter->least_ns, frame->entry_index,
                                    frame->function, (uint32_t)splitter->open.count,
                                    frame->shape.kind, .begins = begins});
        if (splitter->observer->open)
            splitter->observer->open(splitter->observer->context, vec_last(&splitter->open));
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
    splitter->gap_ns = UNKNOWN;
    return stack.depth;
}

static void close_part(struct splitter *splitter, bool complete)
{
    struct call_part *part = &splitter->open.data[--splitter->open.count];
    splitter->least_ns = MAX_OF(splitter->least_ns, MIN_OF(splitter->ns, splitter->gap_ns));
    part->total = (struct cost){splitter->index - part->index, splitter->least_ns - part->ns};
    part->complete = complete;
    if (splitter->open.count)
        cost_add(&part[-1].callees, part->total);
    if (splitter->observer->close)
        splitter->observer->close(splitter->observer->context, part);
}

static void see_enter(void *context, const struct frame *frame)
{
    (void)frame;
    catch_up(context, 1);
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
    close_part(splitter, vec_last(&splitter->open)->begins &&
                             (call ? call->complete : is_complete_row(splitter, frame->row)));
    splitter->running = splitter->open.count || !splitter->only;
}

static void see_suspend(void *context)
{
    struct splitter *splitter = context;
    catch_up(splitter, 0);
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
    if (splitter->only && !stack_find_call(splitter->scan->store, stack, splitter->only,
                                           &splitter->base, splitter->error))
        give_up(splitter);
    splitter->running = !splitter->only || splitter->base < stack.depth;
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    struct splitter *splitter = context;
    catch_up(splitter, 0);
    splitter->ns = store_ns(splitter->scan->store, MIN_OF(tsc, splitter->scan->span.to_tsc));
    if (splitter->observer->time)
        splitter->observer->time(splitter->observer->context, index, splitter->ns);
}

static void see_event(void *context, const struct event *event)
{
    struct splitter *splitter = context;
    catch_up(splitter, 0);
    if (event_is_gap(event->kind) && splitter->running)
        splitter->gap_ns = MIN_OF(splitter->gap_ns, splitter->ns);
    if (splitter->observer->event)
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
    if (splitter->open.count)
        splitter->observer->execute(splitter->observer->context, at, index, count);
}

static bool walk(struct scan *scan, const struct span *span, const struct call *only,
                 const struct part_observer *observer, struct error *error)
{
    bool timed = thread_has_ns(scan->store, span->thread);
    struct splitter splitter = {scan, observer, only, error, .gap_ns = UNKNOWN};
    if (timed && span->thread->first_tsc != UNKNOWN)
        splitter.ns = store_ns(scan->store, span->thread->first_tsc);
    struct replay_observer replayed = {&splitter, .event = see_event, see_enter,
                                       see_leave, see_suspend,        see_resume};
    replayed.execute = observer->execute ? see_execute : NULL;
    replayed.time = timed ? see_time : NULL;
    bool ok = scan_run(scan, span, &replayed, error) && !splitter.failed;
    vec_free(&splitter.open);
    return ok;
}

bool parts_of_span(struct scan *scan, const struct span *span, const struct part_observer *observer,
                   struct error *error)
{
    return walk(scan, span, NULL, observer, error);
}

bool parts_of_call(struct scan *scan, const struct call *call, const struct part_observer *observer,
                   struct error *error)
{
    struct span span = call_span(scan->store, call);
    return walk(scan, &span, call, observer, error);
}
