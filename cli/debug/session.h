/* What the handlers of requests share. */
#ifndef CLI_DEBUG_SESSION_H
#define CLI_DEBUG_SESSION_H

#include "cli/debug/connection.h"
#include "cli/debug/members.h"
#include "cli/debug/server.h"
#include "cli/debug/sources.h"
#include "query/analysis/stepping/debugger.h"

/* The request that is being handled. */
struct work {
    struct request request;
    struct arena memory; /* for the cells of its answer */
    bool is_answered;
    bool is_moving; /* a pause ends it */
    bool shows_progress;
    double start_seconds;
};

struct session {
    struct debug_defaults defaults;
    struct connection connection;
    struct work work;
    struct progress_listener listener; /* for the store */

    int first_line, first_column; /* 0 or 1 */
    bool client_shows_progress;
    bool is_launched, is_configured, stops_on_entry, is_over;

    struct store *store; /* NULL until it is known */
    struct debugger debugger;
    struct sources sources;

    vec(struct editor_breakpoint *) breakpoints;
    uint64_t last_breakpoint_id;

    /* The frames that the editor has been given since the last stop. */
    vec(struct editor_frame) frames;
    uint64_t frames_before; /* a frame's ID is this + its place + 1 */
    struct map stacks;      /* by thread */
};

/* A handler that succeeds without responding gets an empty response. */
typedef bool request_handler(struct session *session, json_object *arguments, struct error *error);

static inline bool respond(struct session *session, const struct cell *body, size_t count)
{
    send_response(&session->connection, &session->work.request, NULL, body, count);
    return session->work.is_answered = true;
}

/* Room for the items of a list, and a text. Both last as long as the request. */
static inline struct cell *answer_cells(struct session *session, size_t count)
{
    return arena_alloc(&session->work.memory, (count + 1) * sizeof(struct cell));
}

const char *answer_text(struct session *session, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define KEPT_OBJECT(session, ...) cell_kept_object(&(session)->work.memory, CELLS(__VA_ARGS__))

static inline struct cell line_cell(const struct session *session, uint64_t line)
{
    return cell_number(line == UNKNOWN ? 0 : line - 1 + (uint64_t)session->first_line);
}

/* The thread of "threadId", or without one the current. NULL on failure. */
const struct thread_row *thread_argument(struct session *session, json_object *arguments,
                                         struct error *error);

/* A memory reference with its "offset". */
bool address_argument(json_object *arguments, const char *key, uint64_t *address,
                      struct error *error);

#endif
