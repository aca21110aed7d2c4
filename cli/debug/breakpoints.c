/* Each request replaces one group of breakpoints: those of a file, on functions, or on
 * instructions. */
#include "cli/debug/handlers.h"

enum { MAX_BREAKPOINTS = 1000 }; /* in a group */

enum breakpoint_kind { ON_LINE, ON_FUNCTION, ON_INSTRUCTION };

struct editor_breakpoint {
    struct breakpoint breakpoint; /* first, for breakpoint_id() */
    uint64_t id;
    enum breakpoint_kind kind;
    json_object *source, *request; /* as the editor sent them */
    bool is_verified;
    char *message; /* may be NULL */
};

static const char *filled_member(json_object *object, const char *key)
{
    const char *text = text_member(object, key);
    return text && *text ? text : NULL;
}

static bool aim_at_files(struct session *session, struct editor_breakpoint *self,
                         const struct source_matches *matches, bool by_path, struct error *error)
{
    int64_t line = integer_member(self->request, "line", -1);
    if (line < session->first_line || line > INT32_MAX)
        return fail(error, "the breakpoint has no valid line");
    const char **names = arena_alloc(&session->work.memory, matches->count * sizeof *names);
    for (size_t i = 0; i < matches->count; i++)
        names[i] = matches->data[i]->recorded;
    const struct source_file_name *file = *matches->data;
    char *folder =
        file->local ? text_format("%.*s", (int)(path_base(file->local) - file->local), file->local)
                    : NULL;
    struct source_text text;
    bool ok = source_text_open(&text, session->store, folder, error) &&
              breakpoint_at_line(&self->breakpoint, &text, names, matches->count,
                                 (uint64_t)(line + 1 - session->first_line), error);
    source_text_release(&text);
    alloc_free(folder);
    if (ok && by_path && file->is_edited)
        self->message = text_copy("this file differs from the one in the store, whose lines count");
    else if (ok && by_path && strcmp(file->recorded, text_member(self->source, "path")) != 0)
        self->message = text_format("recorded as %s", file->recorded);
    return ok;
}

static bool aim_at_line(struct session *session, struct editor_breakpoint *self,
                        struct error *error)
{
    struct source_matches matches = {0};
    const char *path = text_member(self->source, "path");
    struct source_file_name *file =
        source_by_reference(&session->sources, integer_member(self->source, "sourceReference", 0));
    /* An editor can keep a reference from a session with another store. */
    if (file && path && strcmp(path, file->recorded) != 0)
        file = NULL;
    if (file)
        vec_push(&matches, file);
    bool ok =
        (file || (path ? sources_match(&session->sources, path, &matches, error)
                       : fail(error, "the source has neither a path nor a known reference"))) &&
        aim_at_files(session, self, &matches, !file, error);
    vec_free(&matches);
    return ok;
}

static bool aim(struct session *session, struct editor_breakpoint *self, struct error *error)
{
    const char *name = filled_member(self->request, "name");
    uint64_t address;
    if (filled_member(self->request, "condition") || filled_member(self->request, "logMessage"))
        return fail(error,
                    "a trace has no values for a condition or a log message; a hit count works");
    if (!hit_condition_parse(
            json_object_get_string(json_object_object_get(self->request, "hitCondition")),
            &self->breakpoint.condition, error))
        return false;
    if (self->kind == ON_LINE)
        return aim_at_line(session, self, error);
    if (self->kind == ON_FUNCTION)
        return name ? breakpoint_at_name(&self->breakpoint, name, error)
                    : fail(error, "the breakpoint has no name");
    return address_argument(self->request, "instructionReference", &address, error) &&
           breakpoint_at_address(&self->breakpoint, address, error);
}

static void detach(struct editor_breakpoint *self)
{
    breakpoint_release(&self->breakpoint);
    alloc_free(self->message);
    *self = (struct editor_breakpoint){.id = self->id, self->kind, self->source, self->request};
}

static void resolve(struct session *session, struct editor_breakpoint *self)
{
    struct error error;
    self->breakpoint.store = session->store;
    if (session->store && !(self->is_verified = aim(session, self, &error)))
        self->message = text_copy(error.message);
}

static struct cell breakpoint_cell(struct session *session, const struct editor_breakpoint *self)
{
    bool is_pending = !self->breakpoint.store;
    const char *message = is_pending ? "waiting for the launch" : self->message;
    /* nvim-dap finds its breakpoint by the line, also if that is not verified. */
    struct cell line = self->is_verified ? line_cell(session, self->breakpoint.line)
                                         : cell_signed(integer_member(self->request, "line", 0));
    const char *path = text_member(self->source, "path");
    int64_t reference = integer_member(self->source, "sourceReference", 0);
    struct cell source =
        KEPT_OBJECT(session, keyed("name", only_if(path, cell_text(path_base(path ? path : "")))),
                    keyed("path", only_if(path, cell_text(path))),
                    keyed("sourceReference", only_if(reference > 0, cell_signed(reference))));
    return KEPT_OBJECT(
        session, keyed("id", cell_number(self->id)),
        keyed("verified", cell_bool(self->is_verified)),
        keyed("source", only_if(self->kind == ON_LINE, source)),
        keyed("line", only_if(self->kind == ON_LINE, line)),
        keyed("message", only_if(message, cell_text(message))),
        keyed("reason", only_if(!self->is_verified, cell_text(is_pending ? "pending" : "failed"))));
}

static void tell_debugger(struct session *session)
{
    vec_free(&session->debugger.breakpoints);
    vec_each (item, &session->breakpoints)
        if ((*item)->is_verified)
            vec_push(&session->debugger.breakpoints, &(*item)->breakpoint);
}

void resolve_breakpoints(struct session *session)
{
    vec_each (item, &session->breakpoints) {
        resolve(session, *item);
        send_event(&session->connection, "breakpoint",
                   CELLS(keyed("reason", cell_text("changed")),
                         keyed("breakpoint", breakpoint_cell(session, *item))));
    }
    tell_debugger(session);
}

void detach_breakpoints(struct session *session)
{
    vec_each (item, &session->breakpoints)
        detach(*item);
}

static void destroy(struct editor_breakpoint *self)
{
    detach(self);
    json_object_put(self->source);
    json_object_put(self->request);
    alloc_free(self);
}

void release_breakpoints(struct session *session)
{
    vec_each (item, &session->breakpoints)
        destroy(*item);
    vec_free(&session->breakpoints);
}

uint64_t breakpoint_id(const struct breakpoint *breakpoint, const char **reason)
{
    static const char *const reasons[] = {"breakpoint", "function breakpoint",
                                          "instruction breakpoint"};
    const struct editor_breakpoint *self = (const struct editor_breakpoint *)breakpoint;
    *reason = reasons[self->kind];
    return self->id;
}

static bool is_in_group(const struct editor_breakpoint *self, enum breakpoint_kind kind,
                        json_object *source)
{
    int64_t reference = integer_member(source, "sourceReference", 0);
    return self->kind == kind && integer_member(self->source, "sourceReference", 0) == reference &&
           (reference || json_object_equal(json_object_object_get(self->source, "path"),
                                           json_object_object_get(source, "path")));
}

static bool set_group(struct session *session, enum breakpoint_kind kind, json_object *source,
                      json_object *requests, struct error *error)
{
    size_t count = requests ? json_object_array_length(requests) : 0, kept = 0;
    if (count > MAX_BREAKPOINTS)
        return fail_usage(error, "a request can set %d breakpoints at most", MAX_BREAKPOINTS);
    vec(struct editor_breakpoint *) old = {0};
    vec_each (item, &session->breakpoints) {
        if (is_in_group(*item, kind, source))
            vec_push(&old, *item);
        else
            session->breakpoints.data[kept++] = *item;
    }
    session->breakpoints.count = kept;

    struct cell *cells = answer_cells(session, count);
    for (size_t i = 0; i < count; i++) {
        /* One that stays keeps its ID, and what it has learnt about its hits. */
        json_object *request = json_object_array_get_idx(requests, i);
        struct editor_breakpoint *self = NULL;
        vec_each (item, &old) {
            if (!self && *item && (*item)->is_verified &&
                json_object_equal((*item)->request, request)) {
                self = *item;
                *item = NULL;
            }
        }
        if (!self) {
            self = alloc_zeroed(1, sizeof *self);
            *self = (struct editor_breakpoint){.id = ++session->last_breakpoint_id,
                                               kind,
                                               json_object_get(source),
                                               json_object_get(request)};
            resolve(session, self);
        }
        vec_push(&session->breakpoints, self);
        cells[i] = breakpoint_cell(session, self);
    }
    vec_each (item, &old)
        if (*item)
            destroy(*item);
    vec_free(&old);
    tell_debugger(session);
    return respond(session, CELLS(keyed("breakpoints", cell_list(cells, count))));
}

static json_object *requests_in(json_object *arguments)
{
    return typed_member(arguments, "breakpoints", json_type_array);
}

bool handle_set_breakpoints(struct session *session, json_object *arguments, struct error *error)
{
    json_object *source = typed_member(arguments, "source", json_type_object);
    json_object *lines = typed_member(arguments, "lines", json_type_array);
    if (!source)
        return fail_usage(error, "setBreakpoints needs a \"source\"");
    if (requests_in(arguments) || !lines)
        return set_group(session, ON_LINE, source, requests_in(arguments), error);
    /* The protocol's older form. */
    json_object *requests = json_object_new_array();
    for (size_t i = 0; i < json_object_array_length(lines); i++) {
        json_object *request = json_object_new_object();
        json_object_object_add(request, "line",
                               json_object_get(json_object_array_get_idx(lines, i)));
        json_object_array_add(requests, request);
    }
    bool ok = set_group(session, ON_LINE, source, requests, error);
    json_object_put(requests);
    return ok;
}

bool handle_set_function_breakpoints(struct session *session, json_object *arguments,
                                     struct error *error)
{
    return set_group(session, ON_FUNCTION, NULL, requests_in(arguments), error);
}

bool handle_set_instruction_breakpoints(struct session *session, json_object *arguments,
                                        struct error *error)
{
    return set_group(session, ON_INSTRUCTION, NULL, requests_in(arguments), error);
}

/* There are no filters, but editors send this all the same. */
bool handle_set_exception_breakpoints(struct session *session, json_object *arguments,
                                      struct error *error)
{
    (void)session, (void)arguments, (void)error;
    return true;
}
