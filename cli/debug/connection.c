#include "cli/debug/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <strings.h>
#include <unistd.h>

#include "cli/debug/members.h"

enum {
    MAX_HEADER_BYTES = 1 << 12,
    MAX_MESSAGE_BYTES = 1 << 20,
    MAX_WAITING_REQUESTS = 64,
    READ_BYTES = 1 << 14,
};

#define LENGTH_FIELD "Content-Length:"

static void send_message(struct connection *connection, const struct cell *members, size_t count)
{
    struct buffer text = {0};
    struct cell message = cell_object(members, count);
    cell_write_json(&text, &message);
    if (fprintf(connection->output, LENGTH_FIELD " %zu\r\n\r\n", text.count) < 0 ||
        !fwrite(text.data, text.count, 1, connection->output) || fflush(connection->output)) {
        connection->has_ended = true;
        error_set(&connection->failure, ERROR_FAILED, "cannot write the output: %s",
                  strerror(errno));
    }
    vec_free(&text);
}

void send_response(struct connection *connection, const struct request *request,
                   const char *failure, const struct cell *body, size_t count)
{
    send_message(connection, CELLS(keyed("seq", cell_number(++connection->sent)),
                                   keyed("type", cell_text("response")),
                                   keyed("request_seq", cell_signed(request->seq)),
                                   keyed("command", cell_text(request->command)),
                                   keyed("success", cell_bool(!failure)),
                                   keyed("message", only_if(failure, cell_text(failure))),
                                   keyed("body", cell_object(body, count))));
}

void send_event(struct connection *connection, const char *name, const struct cell *body,
                size_t count)
{
    send_message(connection,
                 CELLS(keyed("seq", cell_number(++connection->sent)),
                       keyed("type", cell_text("event")), keyed("event", cell_text(name)),
                       keyed("body", cell_object(body, count))));
}

void send_output(struct connection *connection, const char *category, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    /* Consoles obey escape sequences, and names come from the trace. */
    struct buffer line = {0};
    escape_terminal(&line, text);
    append_text(&line, "\n");
    send_event(connection, "output",
               CELLS(keyed("category", cell_text(category)),
                     keyed("output", cell_text(buffer_string(&line)))));
    vec_free(&line);
    alloc_free(text);
}

static void add_message(struct connection *connection, const uint8_t *start, size_t size)
{
    char *text = memcpy(alloc_zeroed(size + 1, 1), start, size);
    enum json_tokener_error problem;
    json_object *message = json_tokener_parse_verbose(text, &problem);
    alloc_free(text);
    const char *type = text_member(message, "type");
    struct request request = {message, integer_member(message, "seq", -1),
                              text_member(message, "command"),
                              .arguments = typed_member(message, "arguments", json_type_object)};
    if (type && !strcmp(type, "request") && request.command && request.seq >= 0) {
        vec_push(&connection->requests, request);
        return;
    }
    if (problem)
        send_output(connection, "stderr", "A message is not JSON: %s",
                    json_tokener_error_desc(problem));
    else
        send_output(connection, "stderr", "A message is not a request with a seq and a command");
    json_object_put(message);
}

/* Sets *header_size to 0 while the header is incomplete. */
static bool read_header(struct buffer *unread, size_t *header_size, uint64_t *size,
                        struct error *error)
{
    const char *text = buffer_string(unread);
    const char *end = memmem(text, MIN_OF(unread->count, MAX_HEADER_BYTES), "\r\n\r\n", 4);
    *header_size = end ? (size_t)(end + 4 - text) : 0;
    if (!end)
        return unread->count < MAX_HEADER_BYTES || fail(error, "a message's header has no end");
    *size = UNKNOWN;
    for (const char *line = text, *line_end; line < end; line = line_end + 2) {
        line_end = memmem(line, (size_t)(end + 2 - line), "\r\n", 2);
        if (strncasecmp(line, LENGTH_FIELD, strlen(LENGTH_FIELD)) != 0)
            continue;
        line += strlen(LENGTH_FIELD);
        line += strspn(line, " \t");
        size_t digits = strspn(line, "0123456789");
        if (digits && line + digits + strspn(line + digits, " \t") == line_end)
            *size = MIN_OF(strtoull(line, NULL, 10), UNKNOWN - 1);
    }
    if (*size == UNKNOWN)
        return fail(error, "a message's header has no valid Content-Length");
    return *size <= MAX_MESSAGE_BYTES ||
           fail(error, "a message is longer than the limit of %s bytes",
                count_text(MAX_MESSAGE_BYTES).text);
}

static bool add_messages(struct connection *connection, struct error *error)
{
    struct buffer *unread = &connection->unread;
    for (;;) {
        size_t header_size;
        uint64_t size = 0;
        if (!read_header(unread, &header_size, &size, error))
            return false;
        if (!header_size || unread->count - header_size < size)
            return true;
        add_message(connection, unread->data + header_size, size);
        unread->count -= header_size + size;
        memmove(unread->data, unread->data + header_size + size, unread->count);
    }
}

static bool read_more(struct connection *connection, struct error *error)
{
    struct buffer *unread = &connection->unread;
    vec_reserve(unread, READ_BYTES);
    ssize_t got = read(connection->input, unread->data + unread->count, READ_BYTES);
    if (got < 0)
        return errno == EINTR || errno == EAGAIN ||
               fail(error, "cannot read the input: %s", strerror(errno));
    unread->count += (size_t)got;
    connection->has_ended |= !got;
    if (!got)
        return !unread->count || fail(error, "the input ends inside a message");
    return add_messages(connection, error);
}

void connection_receive(struct connection *connection, bool waits)
{
    struct pollfd input = {connection->input, POLLIN, 0};
    while (!connection->has_ended && connection->requests.count < MAX_WAITING_REQUESTS &&
           poll(&input, 1, waits && !connection->requests.count ? -1 : 0)) {
        if (!read_more(connection, &connection->failure)) {
            /* Nothing tells where the next message starts. */
            connection->has_ended = true;
            send_output(connection, "stderr", "%s", connection->failure.message);
        }
    }
}

struct request connection_take(struct connection *connection, size_t number)
{
    struct request *at = &connection->requests.data[number], request = *at;
    memmove(at, at + 1, (--connection->requests.count - number) * sizeof *at);
    return request;
}

void connection_release(struct connection *connection)
{
    vec_each (request, &connection->requests)
        json_object_put(request->message);
    vec_free(&connection->requests);
    vec_free(&connection->unread);
}
