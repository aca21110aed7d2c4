/* A trace has no values, so a frame's variables say where it is, and what its call costs. */
#include <inttypes.h>

#include "cli/debug/frames.h"
#include "cli/debug/handlers.h"
#include "query/engine/calls.h"

enum { MOST_VARIABLES = 12 };

struct variables {
    struct variable {
        const char *name, *value;
    } items[MOST_VARIABLES];
    size_t count;
};

static void add(struct variables *variables, const char *name, const char *value)
{
    variables->items[variables->count++] = (struct variable){name, value ? value : "unknown"};
}

static const char *copy_of(struct session *session, struct short_text text)
{
    return answer_text(session, "%s", text.text);
}

static bool add_call(struct session *session, const struct editor_frame *frame,
                     struct variables *variables, struct error *error)
{
    const struct thread_row *thread = frame->place.thread;
    struct function_name function;
    struct call call;
    if (!function_name(session->store, frame->real.function, &function, error) ||
        !call_of_frame(&session->debugger.calls, thread, frame->place.index, &frame->real, &call,
                       error))
        return false;
    bool is_known = call.instructions != UNKNOWN;
    uint64_t ns = is_known ? call_times(session->store, &call).duration_ns : UNKNOWN;
    add(variables, "call", function.name);
    add(variables, "call_start", place_text(session, thread, call.index));
    add(variables, "call_end",
        is_known ? place_text(session, thread, call_last_index(&call)) : NULL);
    add(variables, "call_instructions",
        is_known ? copy_of(session, count_text(call.instructions)) : NULL);
    add(variables, "call_duration", ns != UNKNOWN ? copy_of(session, duration_text(ns)) : NULL);
    if (!call.complete)
        add(variables, "why_incomplete", shortfall_name(&call));
    return true;
}

static bool list_variables(struct session *session, json_object *arguments, const char *key,
                           struct variables *variables, struct error *error)
{
    const struct editor_frame *frame = frame_argument(session, arguments, key, error);
    if (!frame)
        return false;
    uint64_t ns = store_ns(session->store, frame->tsc);
    add(variables, "position", place_text(session, frame->place.thread, frame->place.index));
    add(variables, "time",
        ns != UNKNOWN           ? copy_of(session, time_text(ns))
        : frame->tsc != UNKNOWN ? answer_text(session, "%" PRIu64 "tsc", frame->tsc)
                                : NULL);
    add(variables, "state", thread_activity_name(frame->activity));
    add(variables, "address",
        frame->ip != UNKNOWN ? answer_text(session, "0x%" PRIx64, frame->ip) : NULL);
    add(variables, "module", frame->shown.function.module);
    return add_call(session, frame, variables, error);
}

bool handle_scopes(struct session *session, json_object *arguments, struct error *error)
{
    if (!frame_argument(session, arguments, "frameId", error))
        return false;
    struct cell scope = KEPT_OBJECT(
        session, keyed("name", cell_text("Trace")),
        keyed("variablesReference", cell_signed(integer_member(arguments, "frameId", 0))),
        keyed("expensive", cell_bool(false)));
    return respond(session, CELLS(keyed("scopes", cell_list(&scope, 1))));
}

bool handle_variables(struct session *session, json_object *arguments, struct error *error)
{
    struct variables variables = {0};
    if (!list_variables(session, arguments, "variablesReference", &variables, error))
        return false;
    struct cell cells[MOST_VARIABLES];
    for (size_t i = 0; i < variables.count; i++)
        cells[i] = KEPT_OBJECT(session, keyed("name", cell_text(variables.items[i].name)),
                               keyed("value", cell_text(variables.items[i].value)),
                               keyed("variablesReference", cell_number(0)));
    return respond(session, CELLS(keyed("variables", cell_list(cells, variables.count))));
}

bool handle_watch(struct session *session, json_object *arguments, struct error *error)
{
    const char *name = text_member(arguments, "expression");
    struct variables variables = {0};
    if (!list_variables(session, arguments, "frameId", &variables, error))
        return false;
    for (size_t i = 0; name && i < variables.count; i++)
        if (!strcmp(name, variables.items[i].name))
            return respond(session, CELLS(keyed("result", cell_text(variables.items[i].value)),
                                          keyed("variablesReference", cell_number(0))));
    return fail(error, "a trace has no values of variables");
}
