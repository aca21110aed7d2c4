/* The start and end of a session. Editors send launch, breakpoints and configurationDone in any
 * order. */
#include "cli/debug/frames.h"
#include "cli/debug/handlers.h"
#include "query/engine/gaps.h"
#include "store/notes.h"

bool handle_initialize(struct session *session, json_object *arguments, struct error *error)
{
    static const char *const supported[] = {"supportsConfigurationDoneRequest",
                                            "supportsStepBack",
                                            "supportsSteppingGranularity",
                                            "supportsFunctionBreakpoints",
                                            "supportsInstructionBreakpoints",
                                            "supportsHitConditionalBreakpoints",
                                            "supportsDisassembleRequest",
                                            "supportsDelayedStackTraceLoading",
                                            "supportsRestartFrame",
                                            "supportsExceptionInfoRequest",
                                            "supportsCancelRequest",
                                            "supportsTerminateRequest",
                                            "supportsSingleThreadExecutionRequests"};
    const char *path_format = text_member(arguments, "pathFormat");
    if (path_format && strcmp(path_format, "path") != 0)
        return fail_usage(error, "tracedb takes paths, and not the pathFormat '%.100s'",
                          path_format);
    session->first_line = flag_member(arguments, "linesStartAt1", true);
    session->first_column = flag_member(arguments, "columnsStartAt1", true);
    session->client_shows_progress = flag_member(arguments, "supportsProgressReporting", false);
    struct cell capabilities[COUNT_OF(supported)];
    for (size_t i = 0; i < COUNT_OF(supported); i++)
        capabilities[i] = keyed(supported[i], cell_bool(true));
    respond(session, capabilities, COUNT_OF(capabilities));
    send_event(&session->connection, "initialized", NULL, 0);
    return true;
}

void close_session_store(struct session *session)
{
    detach_breakpoints(session);
    forget_frames(session);
    sources_release(&session->sources);
    debugger_release(&session->debugger);
    store_close(session->store);
    session->store = NULL;
}

bool open_session_store(struct session *session, const char *path, const char *source,
                        const char *working_folder, struct error *error)
{
    close_session_store(session);
    source = source ? source : session->defaults.source;
    const char *folder = source ? source : working_folder ? working_folder : ".";
    struct store *store = session->store = store_open(path, error);
    if (!store || !store_allow_new_notes(store, error) ||
        !sources_open(&session->sources, store, folder, source, error)) {
        close_session_store(session);
        return false;
    }
    store->progress.listener = session->listener;
    progress_attend(&store->progress);
    debugger_start(&session->debugger, store);
    return true;
}

static bool introduce(struct session *session, struct error *error)
{
    struct store *store = session->store;
    struct range all = {0};
    struct gap_summary gaps;
    bool ok = range_resolve(store, (struct range_text){0}, &all, error) &&
              range_gap_summary(store, &all, &gaps, error);
    vec_free(&all);
    if (!ok)
        return false;
    struct buffer text = {0};
    append_gap_summary(&text, &gaps);
    send_output(&session->connection, "console",
                "%s has %s instructions and %s. Type a position here to go there, such as end, "
                "+1000 or -10us.",
                store->database.path, count_text(store_instructions(store)).text,
                buffer_string(&text));
    vec_free(&text);
    if (!store->finished)
        send_output(&session->connection, "important",
                    "%s is partial: it ends where indexing has got to", store->database.path);
    if (!session->sources.files.count)
        send_output(&session->connection, "console",
                    "It has no source lines, so a step is one instruction or one call.");
    else if (store_lacks_statements(store))
        send_output(&session->connection, "important",
                    "Steps and inlined frames can be far off: " LACKS_STATEMENTS);
    return true;
}

/* NULL if it is absent or empty, as an editor's unanswered prompt leaves it. */
static const char *path_argument(struct session *session, json_object *arguments, const char *key)
{
    const char *path = text_member(arguments, key), *folder = text_member(arguments, "cwd");
    if (!path || !*path || *path == '/' || !folder || !*folder)
        return path && *path ? path : NULL;
    return answer_text(session, "%s/%s", folder, path);
}

bool handle_launch(struct session *session, json_object *arguments, struct error *error)
{
    const char *path = path_argument(session, arguments, "store");
    const char *position = json_object_get_string(json_object_object_get(arguments, "position"));
    if (session->is_launched)
        return fail_usage(error, "the session has been launched already");
    if (!path && !(path = session->defaults.store))
        return fail_usage(error,
                          "the launch configuration needs \"store\": the path of a .tracedb file");
    if (!open_session_store(session, path, path_argument(session, arguments, "source"),
                            text_member(arguments, "cwd"), error) ||
        !debugger_go_to(&session->debugger, position && *position ? position : "start", error) ||
        !introduce(session, error))
        return false;
    session->debugger.runs_through_gaps = !flag_member(arguments, "stopAtGaps", true);
    session->stops_on_entry = flag_member(arguments, "stopOnEntry", true);
    session->is_launched = true;
    respond(session, NULL, 0);
    resolve_breakpoints(session);
    if (session->is_configured)
        begin_session(session);
    return true;
}

bool handle_configuration_done(struct session *session, json_object *arguments, struct error *error)
{
    (void)arguments, (void)error;
    bool begins = session->is_launched && !session->is_configured;
    session->is_configured = true;
    respond(session, NULL, 0);
    if (begins)
        begin_session(session);
    return true;
}

bool handle_terminate(struct session *session, json_object *arguments, struct error *error)
{
    (void)arguments, (void)error;
    respond(session, NULL, 0);
    send_event(&session->connection, "terminated", NULL, 0);
    return true;
}

bool handle_disconnect(struct session *session, json_object *arguments, struct error *error)
{
    (void)arguments, (void)error;
    return session->is_over = true;
}
