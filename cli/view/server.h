/* Serves the page and its questions on the loopback address, to whoever has the URL. */
#ifndef CLI_VIEW_SERVER_H
#define CLI_VIEW_SERVER_H

#include "cli/view/answer.h"
#include "cli/view/http_library.h"

enum { TOKEN_DIGITS = 32 };

/* Set `viewed`, and zero the rest. It must not move. */
struct server {
    struct viewed viewed;
    unsigned port;
    char token[TOKEN_DIGITS + 1], opening_token[TOKEN_DIGITS + 1];
    struct http_library http;
    struct MHD_Daemon *daemon;
    atomic_bool stopping;
};

/* Port 0 is any free one. Requests are served on threads of their own. */
bool server_start(struct server *server, uint16_t port, struct error *error);
/* The caller frees it. */
char *server_url(const struct server *server);
/* The same for a URL that others may see: it leads only this process's user to the first. */
char *server_opening_url(const struct server *server);
/* Cancels the questions that still run. */
void server_stop(struct server *server);

#endif
