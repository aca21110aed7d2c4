#include "query/engine/cursor.h"

#include <inttypes.h>

enum {
    FIRST_REACH = 1 << 10,
    MAX_REACH = 1 << 19,
    REACH_GROWTH = 8,
    /* Switching among deep stacks can add a whole stack an execution; the window then shrinks. */
    MAX_WINDOW_FRAMES = 2 * MAX_STACK_DEPTH,
};

struct cursor_execution {
    struct execution execution;
    uint32_t count;
    uint32_t top; /* 1 + the innermost frame's place in `frames`, or 0 */
};

struct cursor_frame {
    struct frame frame;
    uint32_t parent; /* like `top` */
    uint32_t depth;
};

static uint32_t path_top(const struct cursor *cursor)
{
    return cursor->path.count ? *vec_last(&cursor->path) : 0;
}

static void see_execution(void *context, const struct placed_block *at, uint64_t index,
                          unsigned count)
{
    struct cursor *cursor = context;
    if (cursor->with_stacks) {
        struct call_stack stack = scan_stack(&cursor->scan);
        while (cursor->path.count < stack.depth) {
            vec_push(&cursor->frames,
                     (struct cursor_frame){stack.frames[cursor->path.count], path_top(cursor),
                                           (uint32_t)cursor->path.count + 1});
            vec_push(&cursor->path, (uint32_t)cursor->frames.count);
        }
        if (cursor->frames.count > MAX_WINDOW_FRAMES)
            scan_stop(&cursor->scan);
    }
    *vec_add(&cursor->executions) = (struct cursor_execution){
        {*at, index, replay_tsc(cursor->scan.replay)}, count, path_top(cursor)};
}

static void see_event(void *context, const struct event *event)
{
    struct cursor *cursor = context;
    vec_push(&cursor->events, *event);
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    (void)frame, (void)call;
    struct cursor *cursor = context;
    size_t depth = scan_stack(&cursor->scan).depth;
    cursor->path.count = MIN_OF(cursor->path.count, depth - 1);
}

static void see_resume(void *context)
{
    struct cursor *cursor = context;
    cursor->path.count = 0;
}

static bool fill_window(struct cursor *cursor, const struct thread_row *thread, uint64_t index,
                        bool backward, struct error *error)
{
    struct replay_observer observer = {cursor, see_execution, see_event, .resume = see_resume,
                                       .leave = cursor->with_stacks ? see_leave : NULL};
    for (;; cursor->reach = MAX_OF(cursor->reach / REACH_GROWTH, 1)) {
        uint64_t behind = backward ? cursor->reach - 1 : cursor->reach / 16;
        cursor->window =
            span_of(thread, index - MIN_OF(index, behind), index + cursor->reach - behind);
        cursor->executions.count = cursor->events.count = cursor->frames.count = 0;
        cursor->current = 0;
        if (!scan_run(&cursor->scan, &cursor->window, &observer, error))
            return false;
        if (!cursor->scan.stopped || cursor->reach == 1)
            return true;
    }
}

static bool holds(const struct cursor_execution *execution, uint64_t index)
{
    return index - execution->execution.index < execution->count;
}

static bool find_execution(struct cursor *cursor, uint64_t index)
{
    const struct cursor_execution *executions = cursor->executions.data;
    size_t low = 0, high = cursor->executions.count;
    /* The first probes try the neighbours of the last place. */
    for (size_t probe = cursor->current, tries = 0; low < high; tries++) {
        if (holds(&executions[probe], index)) {
            cursor->current = probe;
            return true;
        }
        bool before = index < executions[probe].execution.index;
        if (before)
            high = probe;
        else
            low = probe + 1;
        probe = tries ? (low + high) / 2 : before ? probe - 1 : low;
    }
    return false;
}

bool cursor_seek(struct cursor *cursor, const struct thread_row *thread, uint64_t index,
                 bool backward, struct error *error)
{
    const struct span *window = &cursor->window;
    bool same_thread = cursor->thread == thread, at_end = index == thread_end(thread);
    cursor->thread = NULL;
    if (!same_thread || !(at_end ? window->end == index : span_has(window, index))) {
        uint64_t distance = index < window->first ? window->first - index : index - window->end;
        bool near = same_thread && distance < MAX_REACH / REACH_GROWTH;
        uint64_t reach = near ? cursor->reach * REACH_GROWTH
                              : FIRST_REACH + 2 * MIN_OF(cursor->expected_steps, MAX_REACH / 16);
        cursor->reach = MIN_OF(reach, MAX_REACH);
        if (!fill_window(cursor, thread, index, backward, error))
            return false;
    }
    if (!at_end && !find_execution(cursor, index))
        return store_damaged(cursor->scan.store, error, "no chunk holds %s:%" PRIu64, thread->label,
                             index);
    cursor->thread = thread;
    cursor->index = index;
    return true;
}

static const struct cursor_execution *current(const struct cursor *cursor)
{
    return &cursor->executions.data[cursor->current];
}

/* Whether a step of this kind stops in the current execution, at its first instruction. */
static bool is_stop(const struct cursor *cursor, enum cursor_step step)
{
    const struct cursor_execution *now = current(cursor);
    if (step == STEP_BLOCK || !now->top)
        return step == STEP_BLOCK;
    const struct frame *top = &cursor->frames.data[now->top - 1].frame;
    return top->entered && top->entry_index == now->execution.index;
}

static int step_forward(struct cursor *cursor, enum cursor_step step, struct error *error)
{
    while (!cursor_at_end(cursor)) {
        const struct cursor_execution *now = current(cursor);
        uint64_t next =
            step == STEP_INSTRUCTION ? cursor->index + 1 : now->execution.index + now->count;
        if (!cursor_seek(cursor, cursor->thread, next, false, error))
            return -1;
        if (!cursor_at_end(cursor) &&
            (step == STEP_INSTRUCTION ||
             (current(cursor)->execution.index == next && is_stop(cursor, step))))
            return 1;
    }
    return 0;
}

static int step_backward(struct cursor *cursor, enum cursor_step step, struct error *error)
{
    const struct thread_row *thread = cursor->thread;
    while (cursor->index > thread->first_index) {
        if (!cursor_seek(cursor, thread, cursor->index - 1, true, error))
            return -1;
        if (step == STEP_INSTRUCTION)
            return 1;
        uint64_t start = current(cursor)->execution.index;
        cursor->index = MAX_OF(start, cursor->window.first);
        if (cursor->index == start && is_stop(cursor, step))
            return 1;
    }
    return 0;
}

int cursor_step(struct cursor *cursor, enum cursor_step step, bool backward, struct error *error)
{
    return (backward ? step_backward : step_forward)(cursor, step, error);
}

const struct execution *cursor_execution(struct cursor *cursor)
{
    return &current(cursor)->execution;
}

const struct traced_instruction *cursor_instruction(struct cursor *cursor, struct error *error)
{
    return instruction_describe(cursor->scan.store, &current(cursor)->execution, cursor->index,
                                &cursor->instruction, error)
               ? &cursor->instruction
               : NULL;
}

const struct frame *cursor_top(const struct cursor *cursor, size_t *depth)
{
    uint32_t top = current(cursor)->top;
    *depth = top ? cursor->frames.data[top - 1].depth : 0;
    return top ? &cursor->frames.data[top - 1].frame : NULL;
}

struct call_stack cursor_stack(struct cursor *cursor)
{
    const struct cursor_frame *frames = cursor->frames.data;
    size_t depth;
    cursor_top(cursor, &depth);
    vec_reserve(&cursor->stack, depth);
    size_t place = depth;
    for (uint32_t at = current(cursor)->top; at; at = frames[at - 1].parent)
        cursor->stack.data[--place] = frames[at - 1].frame;
    return call_stack_of(cursor->stack.data, depth);
}

static size_t events_before(const struct cursor *cursor, uint64_t index)
{
    return vec_count_while(event, &cursor->events, event->index < index);
}

const struct event *cursor_events(const struct cursor *cursor, size_t *count)
{
    size_t first = events_before(cursor, cursor->index);
    *count = events_before(cursor, cursor->index + 1) - first;
    return *count ? cursor->events.data + first : NULL;
}

void cursor_release(struct cursor *cursor)
{
    scan_release(&cursor->scan);
    vec_free(&cursor->executions);
    vec_free(&cursor->events);
    vec_free(&cursor->frames);
    vec_free(&cursor->path);
    vec_free(&cursor->stack);
    cursor->thread = NULL;
}
