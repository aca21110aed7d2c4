/* Threads and their stacks. */
#include "cli/debug/frames.h"

#include <inttypes.h>

#include "cli/debug/handlers.h"

/* IDs are 32-bit numbers, and start again long before they run out. */
enum { MAX_FRAMES_BEFORE = 1 << 30 };

struct editor_stack {
    size_t first, count; /* in session->frames */
};

static const char *thread_name(struct session *session, const struct thread_row *thread)
{
    const struct thread_life *life = &thread->life;
    uint64_t now = life->recorded && thread != session->debugger.place.thread
                       ? session->debugger.tsc
                       : UNKNOWN;
    const char *state = now == UNKNOWN                                        ? ""
                        : life->start_tsc != UNKNOWN && life->start_tsc > now ? " (not started)"
                        : life->exit_tsc <= now                               ? " (ended)"
                                                                              : "";
    return answer_text(session, "%s%s%s%s", thread->name ? thread->name : "",
                       thread->name ? " " : "", thread->label, state);
}

/* It can come in the middle of a movement, and so reads no chunk. */
bool handle_threads(struct session *session, json_object *arguments, struct error *error)
{
    (void)arguments, (void)error;
    size_t all = session->is_launched ? session->store->threads.count : 0, count = 0;
    struct cell *cells = answer_cells(session, all);
    for (size_t i = 0; i < all; i++) {
        const struct thread_row *thread = &session->store->threads.data[i];
        if (thread->instructions)
            cells[count++] = KEPT_OBJECT(session, keyed("id", cell_number(thread->id)),
                                         keyed("name", cell_text(thread_name(session, thread))));
    }
    return respond(session, CELLS(keyed("threads", cell_list(cells, count))));
}

static bool add_frames(struct session *session, const struct thread_row *thread,
                       struct error *error)
{
    struct editor_frame frame;
    struct place_view view;
    if (!debugger_locate(&session->debugger, thread, &frame.place, &frame.activity, error))
        return false;
    if (!frame.place.thread)
        return true;
    struct shown_stack shown = {0};
    bool ok = place_describe(&session->debugger.cursor, frame.place, &view, error) &&
              stack_show_frames(session->store, thread, view.stack, view.function, view.shown,
                                &shown, error);
    for (size_t i = 0, real = 0; ok && i < shown.frames.count; i++) {
        frame.tsc = view.tsc;
        frame.shown = shown.frames.data[i];
        frame.real = view.stack.frames[view.stack.depth - 1 - real];
        frame.ip = real ? view.stack.frames[view.stack.depth - real].return_address : view.ip;
        vec_push(&session->frames, frame);
        real += !shown_frame_is_inlined(&frame.shown);
    }
    shown_stack_release(&shown);
    return ok;
}

static const struct editor_stack *stack_of(struct session *session, const struct thread_row *thread,
                                           struct error *error)
{
    struct editor_stack *stack = map_get(&session->stacks, thread->id);
    size_t first = session->frames.count;
    if (!stack && add_frames(session, thread, error)) {
        map_put(&session->stacks, thread->id, stack = alloc_zeroed(1, sizeof *stack));
        *stack = (struct editor_stack){first, session->frames.count - first};
    }
    return stack;
}

static const char *frame_name(struct session *session, const struct shown_frame *frame)
{
    const char *name = frame->function.name ? frame->function.name : "[unknown]";
    if (strcmp(frame->kind, frame_kind_name(FRAME_INTERRUPT)) != 0)
        return name;
    return answer_text(session, "%s [%s]", name,
                       *frame->exception.text ? frame->exception.text : frame->kind);
}

static bool frame_cell(struct session *session, size_t number, struct cell *cell,
                       struct error *error)
{
    const struct editor_frame *frame = &session->frames.data[number];
    const struct shown_frame *shown = &frame->shown;
    struct cell source;
    if (!source_cell(&session->sources, shown->line == UNKNOWN ? NULL : shown->file,
                     &session->work.memory, &source, error))
        return false;
    bool has_source = cell_is_known(source), is_inlined = shown_frame_is_inlined(shown);
    *cell =
        KEPT_OBJECT(session, keyed("id", cell_number(session->frames_before + number + 1)),
                    keyed("name", cell_text(frame_name(session, shown))), keyed("source", source),
                    keyed("line", line_cell(session, has_source ? shown->line : UNKNOWN)),
                    keyed("column", cell_signed(has_source ? session->first_column : 0)),
                    keyed("instructionPointerReference",
                          only_if(frame->ip != UNKNOWN, cell_address(frame->ip))),
                    keyed("canRestart", cell_bool(!is_inlined)),
                    keyed("presentationHint", only_if(is_inlined, cell_text("subtle"))));
    return true;
}

bool handle_stack_trace(struct session *session, json_object *arguments, struct error *error)
{
    const struct thread_row *thread = thread_argument(session, arguments, error);
    const struct editor_stack *stack = thread ? stack_of(session, thread, error) : NULL;
    if (!stack)
        return false;
    size_t first = MIN_OF((size_t)integer_member(arguments, "startFrame", 0), stack->count);
    size_t levels = (size_t)integer_member(arguments, "levels", 0);
    size_t count = MIN_OF(levels ? levels : SIZE_MAX, stack->count - first);
    struct cell *cells = answer_cells(session, count);
    for (size_t i = 0; i < count; i++)
        if (!frame_cell(session, stack->first + first + i, &cells[i], error))
            return false;
    return respond(session, CELLS(keyed("stackFrames", cell_list(cells, count)),
                                  keyed("totalFrames", cell_number(stack->count))));
}

const struct editor_frame *frame_argument(struct session *session, json_object *arguments,
                                          const char *key, struct error *error)
{
    uint64_t number = (uint64_t)integer_member(arguments, key, 0) - session->frames_before - 1;
    if (number < session->frames.count)
        return &session->frames.data[number];
    error_set(error, ERROR_USAGE, "\"%s\" names no frame of the current position", key);
    return NULL;
}

void forget_frames(struct session *session)
{
    session->frames_before = (session->frames_before + session->frames.count) % MAX_FRAMES_BEFORE;
    vec_free(&session->frames);
    map_free_all(&session->stacks);
}

const char *place_text(struct session *session, const struct thread_row *thread, uint64_t index)
{
    return index >= thread_end(thread) ? answer_text(session, "%s:end", thread->label)
                                       : answer_text(session, "%s:%" PRIu64, thread->label, index);
}
