#include "cli/view/server.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "cli/view/peer.h"

enum { MAX_CONNECTIONS = 64, MAX_REQUEST_BYTES = 1 << 20 };

static const char page[] = {
#include "cli/view/page/page.html.inc"
};
static const char style[] = {
#include "cli/view/page/style.inc"
};
static const char script[] = {
#include "cli/view/page/script.inc"
};

static const struct {
    const char *path, *type, *text;
} files[] = {
    {"", "text/html; charset=utf-8", page},
    {"page.css", "text/css; charset=utf-8", style},
    {"page.js", "text/javascript; charset=utf-8", script},
};

static const char *const headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-store"},
};

struct request {
    struct server *server;
    struct MHD_Connection *connection;
    const char *redirection; /* may be NULL */
};

static enum MHD_Result respond(const struct request *request, unsigned status, const char *type,
                               const void *body, size_t size)
{
    const struct http_library *http = &request->server->http;
    struct MHD_Response *response =
        http->create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    bool ok = http->add_response_header(response, "Content-Type", type);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        ok = ok && http->add_response_header(response, headers[i][0], headers[i][1]);
    ok = ok && (!request->redirection ||
                http->add_response_header(response, "Location", request->redirection));
    ok = ok && http->queue_response(request->connection, status, response);
    http->destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}

static enum MHD_Result refuse(const struct request *request, unsigned status, const char *why)
{
    return respond(request, status, "text/plain; charset=utf-8", why, strlen(why));
}

static const char *header(const struct request *request, const char *name)
{
    return request->server->http.lookup_connection_value(request->connection, MHD_HEADER_KIND,
                                                         name);
}

/* Another site could reach the port through a name of its own, or from its own page. */
static bool is_from_own_page(const struct request *request)
{
    static const char *const names[] = {"127.0.0.1", "localhost"};
    const char *host = header(request, "Host"), *origin = header(request, "Origin");
    for (size_t i = 0; host && i < COUNT_OF(names); i++) {
        char own[sizeof "http://localhost:4294967295"];
        unsigned port = request->server->port;
        snprintf(own, sizeof own, port == 80 ? "http://%s" : "http://%s:%u", names[i], port);
        if (!strcmp(host, own + strlen("http://")))
            return !origin || !strcmp(origin, own);
    }
    return false;
}

/* What follows "/TOKEN/", or NULL. The time that it takes tells nothing about the token. */
static const char *after_token(const char *token, const char *url)
{
    if (strlen(url) < TOKEN_DIGITS + 2)
        return NULL;
    int differs = (url[0] ^ '/') | (url[TOKEN_DIGITS + 1] ^ '/');
    for (size_t i = 0; i < TOKEN_DIGITS; i++)
        differs |= url[1 + i] ^ token[i];
    return differs ? NULL : url + TOKEN_DIGITS + 2;
}

static int socket_of(const struct request *request)
{
    return request->server->http
        .get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

static enum MHD_Result redirect_to_page(struct request *request)
{
    char path[TOKEN_DIGITS + sizeof "//"];
    snprintf(path, sizeof path, "/%s/", request->server->token);
    return respond(&(struct request){request->server, request->connection, path},
                   MHD_HTTP_SEE_OTHER, "text/plain", "", 0);
}

/* The page cancels a question by closing its connection. */
static bool is_still_wanted(void *context, double share)
{
    (void)share;
    const struct request *request = context;
    struct pollfd socket = {socket_of(request), .events = POLLRDHUP};
    return !request->server->stopping && poll(&socket, 1, 0) <= 0;
}

static enum MHD_Result add_argument(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    struct asked *asked = context;
    vec_push(&asked->arguments, (struct asked_argument){name, value ? value : ""});
    return MHD_YES;
}

static enum MHD_Result answer(struct request *request, const char *question, bool may_write)
{
    struct asked asked = {question, may_write, .listener = {is_still_wanted, request}};
    request->server->http.get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND,
                                                add_argument, &asked);
    struct buffer json = {0};
    int code = answer_asked(&request->server->viewed, &asked, &json);
    unsigned status = !code                 ? MHD_HTTP_OK
                      : code == ERROR_USAGE ? MHD_HTTP_BAD_REQUEST
                      /* A question without an answer is an ordinary outcome, and no fault. */
                      : code == ERROR_FAILED ? MHD_HTTP_OK
                                             : MHD_HTTP_INTERNAL_SERVER_ERROR;
    enum MHD_Result result = respond(request, status, "application/json", json.data, json.count);
    vec_free(&json);
    vec_free(&asked.arguments);
    return result;
}

static enum MHD_Result serve(void *server, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *body,
                             size_t *body_size, void **state)
{
    (void)version, (void)body;
    struct request request = {server, connection, NULL};
    const char *path = after_token(request.server->token, url);
    bool posts = !strcmp(method, "POST");
    if (!is_from_own_page(&request))
        return refuse(&request, MHD_HTTP_FORBIDDEN, "The Host or the Origin is foreign.\n");
    if (after_token(request.server->opening_token, url) && peer_is_own_user(socket_of(&request)))
        return redirect_to_page(&request);
    if (!path)
        return refuse(&request, MHD_HTTP_FORBIDDEN, "Open the URL that `tracedb view` printed.\n");
    if (!posts && strcmp(method, "GET") != 0)
        return refuse(&request, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and POST are served.\n");
    /* A response before the request's end would close the connection. */
    if (!*state || *body_size) {
        *state = server;
        *body_size = 0;
        return MHD_YES;
    }
    if (!strncmp(path, "ask/", strlen("ask/")))
        return answer(&request, path + strlen("ask/"), posts);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (!strcmp(path, files[i].path))
            return respond(&request, MHD_HTTP_OK, files[i].type, files[i].text,
                           strlen(files[i].text));
    return refuse(&request, MHD_HTTP_NOT_FOUND, "There is no such file.\n");
}

static bool make_token(char *token, struct error *error)
{
    uint8_t random[TOKEN_DIGITS / 2];
    if (getentropy(random, sizeof random))
        return fail(error, "cannot make a token: %s", strerror(errno));
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(token + 2 * i, 3, "%02x", random[i]);
    return true;
}

/* Returns the socket, or -1. */
static int listen_on_loopback(struct server *server, uint16_t port, struct error *error)
{
    struct sockaddr_in address = {AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, (struct sockaddr *)&address, sizeof address) ||
        listen(listener, MAX_CONNECTIONS) ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address})) {
        error_set(error, ERROR_FAILED, "cannot listen on port %u: %s", port, strerror(errno));
        if (listener >= 0)
            close(listener);
        return -1;
    }
    server->port = ntohs(address.sin_port);
    return listener;
}

bool server_start(struct server *server, uint16_t port, struct error *error)
{
    int listener;
    if (!http_library_load(&server->http, error) || !make_token(server->token, error) ||
        !make_token(server->opening_token, error) ||
        (listener = listen_on_loopback(server, port, error)) < 0)
        return false;
    server->daemon = server->http.start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        serve, server, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_BYTES,
        MHD_OPTION_END);
    return server->daemon || fail(error, "libmicrohttpd cannot start a server");
}

char *server_url(const struct server *server)
{
    return text_format("http://127.0.0.1:%u/%s/", server->port, server->token);
}

char *server_opening_url(const struct server *server)
{
    return text_format("http://127.0.0.1:%u/%s/", server->port, server->opening_token);
}

void server_stop(struct server *server)
{
    server->stopping = true;
    server->http.stop_daemon(server->daemon);
}
