/* Hands each request to its handler. There is one thread: a long request looks at what else has
 * come whenever the store reports progress. */
#include "cli/debug/server.h"

#include "cli/debug/handlers.h"
#include "store/base/seconds.h"

#define QUIET_SECONDS 0.5
#define PROGRESS_ID "search"

static request_handler handle_cancel;

static const struct {
    const char *command;
    request_handler *handle;
    bool needs_launch;
} handlers[] = {
    {"initialize", handle_initialize, false},
    {"launch", handle_launch, false},
    {"attach", handle_launch, false},
    {"configurationDone", handle_configuration_done, false},
    {"terminate", handle_terminate, false},
    {"disconnect", handle_disconnect, false},
    {"cancel", handle_cancel, false},
    {"setBreakpoints", handle_set_breakpoints, false},
    {"setFunctionBreakpoints", handle_set_function_breakpoints, false},
    {"setInstructionBreakpoints", handle_set_instruction_breakpoints, false},
    {"setExceptionBreakpoints", handle_set_exception_breakpoints, false},
    {"threads", handle_threads, false},
    {"continue", handle_continue, true},
    {"reverseContinue", handle_reverse_continue, true},
    {"next", handle_next, true},
    {"stepIn", handle_step_in, true},
    {"stepOut", handle_step_out, true},
    {"stepBack", handle_step_back, true},
    {"pause", handle_pause, true},
    {"restartFrame", handle_restart_frame, true},
    {"evaluate", handle_evaluate, true},
    {"exceptionInfo", handle_exception_info, true},
    {"stackTrace", handle_stack_trace, true},
    {"scopes", handle_scopes, true},
    {"variables", handle_variables, true},
    {"source", handle_source, true},
    {"disassemble", handle_disassemble, true},
};

static bool is_command(const struct request *request, const char *command)
{
    return !strcmp(request->command, command);
}

/* What is left to cancel is a request that waits. */
static bool handle_cancel(struct session *session, json_object *arguments, struct error *error)
{
    (void)error;
    vec_each (request, &session->connection.requests)
        request->is_cancelled |= request->seq == integer_member(arguments, "requestId", -1);
    return true;
}

static bool run_handler(struct session *session, const struct request *request, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        if (!is_command(request, handlers[i].command))
            continue;
        if (handlers[i].needs_launch && !session->is_launched)
            return fail_usage(error, "%s needs a launch before it", request->command);
        return handlers[i].handle(session, request->arguments, error);
    }
    return fail_usage(error, "tracedb has no request '%.100s'", request->command);
}

static void handle(struct session *session, struct request request)
{
    struct work outer = session->work;
    session->work = (struct work){request, .start_seconds = seconds_now()};
    struct error error = {.code = ERROR_CANCELLED};
    bool ok = !request.is_cancelled && run_handler(session, &request, &error);
    if (!session->work.is_answered)
        send_response(&session->connection, &request,
                      ok                              ? NULL
                      : error.code == ERROR_CANCELLED ? "cancelled"
                                                      : error.message,
                      NULL, 0);
    if (session->work.shows_progress)
        send_event(&session->connection, "progressEnd",
                   CELLS(keyed("progressId", cell_text(PROGRESS_ID))));
    arena_free(&session->work.memory);
    json_object_put(request.message);
    session->work = outer;
}

/* Answers a request that cannot wait for the current one, and sets *stops if it ends that. */
static bool interrupts(struct session *session, size_t number, bool *stops)
{
    struct connection *connection = &session->connection;
    const struct request *request = &connection->requests.data[number];
    if (is_command(request, "pause") && session->work.is_moving) {
        send_response(connection, request, NULL, NULL, 0);
        json_object_put(connection_take(connection, number).message);
        return *stops = true;
    }
    if (is_command(request, "cancel"))
        *stops |=
            integer_member(request->arguments, "requestId", -1) == session->work.request.seq ||
            (session->work.shows_progress && text_member(request->arguments, "progressId"));
    /* Editors ask for the threads before they pause one. */
    else if (!is_command(request, "threads") || !session->work.is_moving || number)
        return false;
    handle(session, connection_take(connection, number));
    return true;
}

static bool may_go_on(void *context, double share)
{
    (void)share; /* a search does not know how far it has to go */
    struct session *session = context;
    struct connection *connection = &session->connection;
    bool is_long = seconds_now() - session->work.start_seconds > QUIET_SECONDS, stops = false;
    if (is_long && session->client_shows_progress && !session->work.shows_progress) {
        session->work.shows_progress = true;
        send_event(connection, "progressStart",
                   CELLS(keyed("progressId", cell_text(PROGRESS_ID)),
                         keyed("title", cell_text("Searching the trace")),
                         keyed("cancellable", cell_bool(true))));
    }
    connection_receive(connection, false);
    for (size_t i = 0; i < connection->requests.count;) {
        const struct request *request = &connection->requests.data[i];
        stops |= is_long && (is_command(request, "disconnect") || is_command(request, "terminate"));
        i += !interrupts(session, i, &stops);
    }
    return !stops;
}

bool debug_serve(int input, FILE *output, struct debug_defaults defaults, struct error *error)
{
    struct session session = {defaults,
                              {.input = input, .output = output},
                              .first_line = 1,
                              .first_column = 1,
                              .listener = {may_go_on, &session}};
    struct connection *connection = &session.connection;
    bool ok = !defaults.store || open_session_store(&session, defaults.store, NULL, NULL, error);
    while (ok && !session.is_over) {
        connection_receive(connection, true);
        if (!connection->requests.count)
            break;
        if (session.store)
            progress_attend(&session.store->progress);
        handle(&session, connection_take(connection, 0));
    }
    if (ok && connection->failure.code) {
        *error = connection->failure;
        ok = false;
    }
    close_session_store(&session);
    release_breakpoints(&session);
    connection_release(connection);
    return ok;
}
