/* Slices open late, once an instruction has run in them: until then more frames may come and go,
 * and the time of a stack that resumes after a gap is not known. */
#include "query/analysis/slices.h"

#include "query/analysis/frames.h"

struct slicer {
    struct scan *scan;
    const struct slice_observer *observer;
    const struct call *only;
    struct error *error;
    bool failed, running;
    size_t base; /* the frames below depth 0 */
    vec(struct slice) open;
    uint32_t stubs[64]; /* some functions that are known to be stubs, by their low bits */
    uint64_t index, ns;
    uint64_t gap_ns;   /* when a gap at `index` began, or UNKNOWN */
    uint64_t least_ns; /* of the last open or close: no slice starts before it */
};

static void give_up(struct slicer *slicer)
{
    slicer->failed = true;
    scan_stop(slicer->scan);
}

static bool is_stub(struct slicer *slicer, const struct frame *frame)
{
    uint32_t *known = &slicer->stubs[frame->function % COUNT_OF(slicer->stubs)];
    if (!frame->shape.forwards || *known == frame->function)
        return frame->shape.forwards;
    int stub = frame_is_stub(slicer->scan->store, frame, slicer->error);
    if (stub < 0)
        give_up(slicer);
    if (stub)
        *known = frame->function;
    return stub;
}

static void open_slices(struct slicer *slicer, struct call_stack stack)
{
    size_t depth = stack.depth;
    depth -= depth > slicer->base + 1 && is_stub(slicer, &stack.frames[depth - 1]);
    while (slicer->base + slicer->open.count < depth) {
        const struct frame *frame = &stack.frames[slicer->base + slicer->open.count];
        bool begins = frame->entered && frame->entry_index == slicer->index;
        uint64_t ns = begins && frame->entry_ns ? MIN_OF(frame->entry_ns, slicer->ns) : slicer->ns;
        slicer->least_ns = MAX_OF(slicer->least_ns, ns);
        vec_push(&slicer->open, (struct slice){slicer->index, slicer->least_ns, frame->entry_index,
                                               frame->function, (uint32_t)slicer->open.count,
                                               frame->shape.kind, .begins = begins});
        if (slicer->observer->open)
            slicer->observer->open(slicer->observer->context, vec_last(&slicer->open));
    }
}

/* Accounts for the instructions since the last callback, which ran below the `new_frames`.
 * Returns the depth of that stack. */
static inline size_t catch_up(struct slicer *slicer, size_t new_frames)
{
    uint64_t index = scan_index(slicer->scan);
    struct call_stack stack = scan_stack(slicer->scan);
    stack.depth -= new_frames;
    if (index == slicer->index || !slicer->running)
        return stack.depth;
    if (slicer->base + slicer->open.count < stack.depth)
        open_slices(slicer, stack);
    slicer->index = index;
    slicer->gap_ns = UNKNOWN;
    return stack.depth;
}

static void close_slice(struct slicer *slicer, bool complete)
{
    struct slice *slice = &slicer->open.data[--slicer->open.count];
    slicer->least_ns = MAX_OF(slicer->least_ns, MIN_OF(slicer->ns, slicer->gap_ns));
    slice->total = (struct cost){slicer->index - slice->index, slicer->least_ns - slice->ns};
    slice->complete = complete;
    if (slicer->open.count)
        cost_add(&slice[-1].callees, slice->total);
    if (slicer->observer->close)
        slicer->observer->close(slicer->observer->context, slice);
}

static void see_enter(void *context, const struct frame *frame)
{
    (void)frame;
    catch_up(context, 1);
}

static bool is_complete_row(struct slicer *slicer, uint64_t id)
{
    struct frame_row row = {0};
    if (!store_frame(slicer->scan->store, id, &row, slicer->error))
        give_up(slicer);
    return row.call.complete;
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    struct slicer *slicer = context;
    size_t depth = catch_up(slicer, 0);
    if (call && slicer->observer->call)
        slicer->observer->call(slicer->observer->context, call);
    if (!slicer->open.count || slicer->base + slicer->open.count != depth)
        return;
    close_slice(slicer, vec_last(&slicer->open)->begins &&
                            (call ? call->complete : is_complete_row(slicer, frame->row)));
    slicer->running = slicer->open.count || !slicer->only;
}

static void see_suspend(void *context)
{
    struct slicer *slicer = context;
    catch_up(slicer, 0);
    while (slicer->open.count)
        close_slice(slicer, false);
    slicer->running = false;
}

static void see_resume(void *context)
{
    struct slicer *slicer = context;
    struct call_stack stack = scan_stack(slicer->scan);
    uint64_t ns = store_ns(slicer->scan->store, replay_tsc(slicer->scan->replay));
    slicer->ns = ns == UNKNOWN ? slicer->ns : ns;
    slicer->index = scan_index(slicer->scan);
    if (slicer->only &&
        !stack_find_call(slicer->scan->store, stack, slicer->only, &slicer->base, slicer->error))
        give_up(slicer);
    slicer->running = !slicer->only || slicer->base < stack.depth;
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    struct slicer *slicer = context;
    catch_up(slicer, 0);
    slicer->ns = store_ns(slicer->scan->store, MIN_OF(tsc, slicer->scan->span.to_tsc));
    if (slicer->observer->time)
        slicer->observer->time(slicer->observer->context, index, slicer->ns);
}

static void see_event(void *context, const struct event *event)
{
    struct slicer *slicer = context;
    catch_up(slicer, 0);
    if (event_is_gap(event->kind) && slicer->running)
        slicer->gap_ns = MIN_OF(slicer->gap_ns, slicer->ns);
    if (slicer->observer->event)
        slicer->observer->event(slicer->observer->context, event);
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct slicer *slicer = context;
    if (!slicer->running)
        return;
    struct call_stack stack = scan_stack(slicer->scan);
    if (slicer->base + slicer->open.count < stack.depth)
        open_slices(slicer, stack);
    if (slicer->open.count)
        slicer->observer->execute(slicer->observer->context, at, index, count);
}

static bool walk(struct scan *scan, const struct span *span, const struct call *only,
                 const struct slice_observer *observer, struct error *error)
{
    bool timed = thread_has_ns(scan->store, span->thread);
    struct slicer slicer = {scan, observer, only, error, .gap_ns = UNKNOWN};
    if (timed && span->thread->first_tsc != UNKNOWN)
        slicer.ns = store_ns(scan->store, span->thread->first_tsc);
    struct replay_observer replayed = {&slicer,   .event = see_event, see_enter,
                                       see_leave, see_suspend,        see_resume};
    replayed.execute = observer->execute ? see_execute : NULL;
    replayed.time = timed ? see_time : NULL;
    bool ok = scan_run(scan, span, &replayed, error) && !slicer.failed;
    vec_free(&slicer.open);
    return ok;
}

bool slices_of_span(struct scan *scan, const struct span *span,
                    const struct slice_observer *observer, struct error *error)
{
    return walk(scan, span, NULL, observer, error);
}

bool slices_of_call(struct scan *scan, const struct call *call,
                    const struct slice_observer *observer, struct error *error)
{
    struct span span = call_span(scan->store, call);
    return walk(scan, &span, call, observer, error);
}
