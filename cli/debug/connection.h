/* The Debug Adapter Protocol's messages: a header with the length, and then JSON. */
#ifndef CLI_DEBUG_CONNECTION_H
#define CLI_DEBUG_CONNECTION_H

#include <json-c/json.h>
#include <stdio.h>

#include "query/engine/cell.h"
#include "store/base/error.h"

struct request {
    json_object *message; /* owns the rest */
    int64_t seq;
    const char *command;
    json_object *arguments; /* may be NULL */
    bool is_cancelled;
};

/* Start with {input, output}. */
struct connection {
    int input;
    FILE *output;
    struct buffer unread;
    vec(struct request) requests; /* that have come, oldest first */
    uint64_t sent;
    bool has_ended;
    struct error failure; /* its code is 0 unless the connection ended by a fault */
};

/* Adds the requests that have come; with `waits`, at least one unless the connection ends. A
 * message that is no request is reported to the user, and dropped. */
void connection_receive(struct connection *connection, bool waits);
/* The caller releases its message with json_object_put(). */
struct request connection_take(struct connection *connection, size_t number);
void connection_release(struct connection *connection);

/* The cells are the keyed members of the body. `failure` is NULL for success. */
void send_response(struct connection *connection, const struct request *request,
                   const char *failure, const struct cell *body, size_t count);
void send_event(struct connection *connection, const char *name, const struct cell *body,
                size_t count);
/* A line for the editor's debug console. */
void send_output(struct connection *connection, const char *category, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
