/* Requests that move. Each is answered at once, and a `stopped` event then says where it ended. */
#include <inttypes.h>

#include "cli/debug/frames.h"
#include "cli/debug/handlers.h"
#include "query/engine/gaps.h"

static void append_gap(struct session *session, struct buffer *out)
{
    const struct place *place = &session->debugger.place;
    uint64_t index = session->debugger.stop.gap;
    struct span span = span_of(place->thread, index, index + 1);
    struct gap_list gaps = {0};
    struct error error;
    append_format(out, "There is a gap in the trace right %s this instruction",
                  index > place->index ? "after" : "before");
    if (!span_gaps(session->store, &span, &gaps, &error))
        append_format(out, "; %s", error.message);
    vec_each (gap, &gaps.rows)
        if (gap->event.index == index)
            append_format(out, " (%s: %s)", event_name(gap->event.kind), gap->message);
    append_text(out, ". ");
    gap_list_free(&gaps);
}

/* NULL if there is nothing to say. */
static const char *stop_description(struct session *session)
{
    const struct stop *stop = &session->debugger.stop;
    const struct thread_row *thread = session->debugger.place.thread;
    struct buffer text = {0};
    if ((stop->at_start || stop->at_end) &&
        thread == outermost_thread(session->store, stop->at_start))
        append_format(&text, "This is the %s of the trace. ", stop->at_start ? "start" : "end");
    else if (stop->at_start || stop->at_end)
        append_format(&text, "This is the %s of thread %s's trace. ",
                      stop->at_start ? "start" : "end", thread->label);
    if (stop->interrupted_ip != UNKNOWN)
        append_format(&text,
                      "The thread was interrupted at 0x%" PRIx64
                      " and is not seen again, as after a crash or a kill. ",
                      stop->interrupted_ip);
    if (stop->gap != UNKNOWN)
        append_gap(session, &text);
    const char *kept =
        text.count ? answer_text(session, "%.*s", (int)text.count - 1, buffer_string(&text)) : NULL;
    vec_free(&text);
    return kept;
}

static void send_stop(struct session *session, const char *reason, const char *description,
                      struct cell hits)
{
    send_event(&session->connection, "stopped",
               CELLS(keyed("reason", cell_text(reason)),
                     keyed("description", only_if(description, cell_text(description))),
                     keyed("threadId", cell_number(session->debugger.place.thread->id)),
                     keyed("allThreadsStopped", cell_bool(true)), keyed("hitBreakpointIds", hits)));
    if (description)
        send_output(&session->connection, "console", "%s", description);
}

/* `reason` is for a movement that has got where it was meant to; NULL lets the place decide. */
static void report_stop(struct session *session, const char *reason)
{
    const struct stop *stop = &session->debugger.stop;
    size_t count = stop->breakpoints.count;
    struct cell *ids = answer_cells(session, count);
    if (!reason)
        reason = stop->interrupted_ip != UNKNOWN ? "exception"
                 : stop->at_end                  ? "end"
                 : stop->at_start                ? "entry"
                 : stop->gap != UNKNOWN          ? "gap"
                                                 : "step";
    for (size_t i = count; i--;)
        ids[i] = cell_number(breakpoint_id(stop->breakpoints.data[i], &reason));
    forget_frames(session);
    send_stop(session, reason, stop_description(session), only_if(count, cell_list(ids, count)));
}

static void mention_passed_gaps(struct session *session, struct place from)
{
    struct place to = session->debugger.place;
    struct span span =
        span_of(to.thread, MIN_OF(from.index, to.index) + 1, MAX_OF(from.index, to.index) + 1);
    struct gap_list gaps = {0};
    struct error ignored;
    size_t count = 0;
    if (from.thread == to.thread && span_gaps(session->store, &span, &gaps, &ignored))
        vec_each (gap, &gaps.rows)
            count += gap->event.index < thread_end(to.thread);
    gap_list_free(&gaps);
    if (count)
        send_output(&session->connection, "console",
                    "Passed %s gap%s of this thread; a breakpoint may have been hit there.",
                    count_text(count).text, plural(count));
}

static void finish_movement(struct session *session, bool ok, const struct error *error)
{
    if (ok)
        report_stop(session, NULL);
    else if (error->code == ERROR_CANCELLED)
        send_stop(session, "pause", "Paused; the position is as it was before.", cell_absent());
    else
        send_stop(session, "error", error->message, cell_absent());
}

static void run(struct session *session, const struct thread_row *thread, bool alone, bool backward)
{
    struct place from = session->debugger.place;
    struct error error;
    session->work.is_moving = true;
    bool ok = debugger_run(&session->debugger, thread, alone, backward, &error);
    if (ok)
        mention_passed_gaps(session, from);
    finish_movement(session, ok, &error);
}

void begin_session(struct session *session)
{
    if (session->stops_on_entry)
        report_stop(session, "entry");
    else
        run(session, session->debugger.place.thread, false, false);
}

static bool handle_run(struct session *session, json_object *arguments, bool backward,
                       struct error *error)
{
    const struct thread_row *thread = thread_argument(session, arguments, error);
    if (!thread)
        return false;
    respond(session, CELLS(keyed("allThreadsContinued", cell_bool(true))));
    run(session, thread, flag_member(arguments, "singleThread", false), backward);
    return true;
}

bool handle_continue(struct session *session, json_object *arguments, struct error *error)
{
    return handle_run(session, arguments, false, error);
}

bool handle_reverse_continue(struct session *session, json_object *arguments, struct error *error)
{
    return handle_run(session, arguments, true, error);
}

static bool handle_step(struct session *session, json_object *arguments, struct step step,
                        struct error *error)
{
    const struct thread_row *thread = thread_argument(session, arguments, error);
    const char *granularity = text_member(arguments, "granularity");
    if (!thread)
        return false;
    step.by_instruction = granularity && !strcmp(granularity, "instruction");
    respond(session, NULL, 0);
    session->work.is_moving = true;
    finish_movement(session, debugger_step(&session->debugger, thread, step, error), error);
    return true;
}

bool handle_next(struct session *session, json_object *arguments, struct error *error)
{
    return handle_step(session, arguments, (struct step){.kind = STEP_OVER}, error);
}

bool handle_step_in(struct session *session, json_object *arguments, struct error *error)
{
    return handle_step(session, arguments, (struct step){.kind = STEP_IN}, error);
}

bool handle_step_out(struct session *session, json_object *arguments, struct error *error)
{
    return handle_step(session, arguments, (struct step){.kind = STEP_OUT}, error);
}

bool handle_step_back(struct session *session, json_object *arguments, struct error *error)
{
    return handle_step(session, arguments, (struct step){.kind = STEP_BACK}, error);
}

/* This one has come after the movement's end. */
bool handle_pause(struct session *session, json_object *arguments, struct error *error)
{
    (void)arguments, (void)error;
    respond(session, NULL, 0);
    send_stop(session, "pause", NULL, cell_absent());
    return true;
}

bool handle_restart_frame(struct session *session, json_object *arguments, struct error *error)
{
    const struct editor_frame *frame = frame_argument(session, arguments, "frameId", error);
    if (!frame)
        return false;
    if (shown_frame_is_inlined(&frame->shown))
        return fail(error, "an inlined frame has no recorded start; step back instead");
    struct place entry = {frame->place.thread,
                          MIN_OF(MAX_OF(frame->real.entry_index, frame->place.thread->first_index),
                                 frame->place.index),
                          0};
    if (!debugger_jump(&session->debugger, entry, error))
        return false;
    respond(session, NULL, 0);
    report_stop(session, "restart");
    return true;
}

bool handle_evaluate(struct session *session, json_object *arguments, struct error *error)
{
    const char *context = text_member(arguments, "context"),
               *expression = text_member(arguments, "expression");
    /* Watches and hovers are evaluated unasked, and must not move. */
    if (context && strcmp(context, "repl") != 0)
        return handle_watch(session, arguments, error);
    if (!expression)
        return fail_usage(error, "evaluate needs an \"expression\"");
    expression += strspn(expression, " \t");
    size_t length = strlen(expression);
    while (length && strchr(" \t\r\n", expression[length - 1]))
        length--;
    const struct place *place = &session->debugger.place;
    uint32_t thread = place->thread->id;
    if (!debugger_go_to(&session->debugger, answer_text(session, "%.*s", (int)length, expression),
                        error))
        return false;
    respond(session,
            CELLS(keyed("result", cell_text(place_text(session, place->thread, place->index))),
                  keyed("variablesReference", cell_number(0))));
    /* Otherwise nvim-dap takes a stop of another thread for a second one, and resumes it. */
    send_event(&session->connection, "continued",
               CELLS(keyed("threadId", cell_number(thread)),
                     keyed("allThreadsContinued", cell_bool(true))));
    report_stop(session, "goto");
    return true;
}

bool handle_exception_info(struct session *session, json_object *arguments, struct error *error)
{
    const struct thread_row *thread = thread_argument(session, arguments, error);
    if (!thread)
        return false;
    if (thread != session->debugger.place.thread ||
        session->debugger.stop.interrupted_ip == UNKNOWN)
        return fail(error, "the thread has not stopped at an exception");
    return respond(session, CELLS(keyed("exceptionId", cell_text("interrupt")),
                                  keyed("description", cell_text(stop_description(session))),
                                  keyed("breakMode", cell_text("always"))));
}
