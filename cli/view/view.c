#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/terminal/output.h"
#include "cli/view/server.h"
#include "store/source_folder.h"
#include "store/workers.h"

/* In a session of its own, so that Ctrl-C spares it. Nobody waits for it. */
static void open_browser(const struct server *server)
{
    char *url = server_opening_url(server); /* other users can read a program's arguments */
    char *chosen = getenv("BROWSER"), *program = chosen && *chosen ? chosen : "xdg-open";
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t files;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawn_file_actions_init(&files);
    for (int file = STDIN_FILENO; file <= STDERR_FILENO; file++)
        posix_spawn_file_actions_addopen(&files, file, "/dev/null", O_RDWR, 0);
    int failure = posix_spawnp(&(pid_t){0}, program, &files, &attributes,
                               (char *[]){program, url, NULL}, environ);
    if (failure)
        output_notice(NULL, "cannot run %s (%s); open the URL yourself", program,
                      strerror(failure));
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    alloc_free(url);
}

static bool check_store(const char *path, struct error *error)
{
    struct store *store = store_open(path, error);
    bool opens = store;
    store_close(store);
    return opens;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    uint64_t port = option_number(inquiry, "port", 0), jobs = option_number(inquiry, "jobs", 0);
    if (port > UINT16_MAX)
        return fail_usage(error, "--port takes a number from 0 to %d", UINT16_MAX);
    if (option_given(inquiry, "jobs") && jobs - 1 >= MAX_WORKERS)
        return fail_usage(error, "--jobs takes a number from 1 to %d", MAX_WORKERS);
    struct viewed viewed = {option_text(inquiry, "store"), option_text(inquiry, "base"),
                            option_text(inquiry, "source"), (unsigned)jobs};
    if (!check_store(viewed.store, error) || (viewed.base && !check_store(viewed.base, error)) ||
        (viewed.source && !source_folder_find(viewed.source, &(struct source_folder){0}, error)))
        return false;

    /* Before there are other threads, which inherit the mask. */
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    struct server server = {.viewed = viewed};
    if (!server_start(&server, (uint16_t)port, error))
        return false;

    char *url = server_url(&server);
    bool ok = (puts(url) >= 0 && !fflush(stdout)) ||
              fail(error, "cannot write the output: %s", strerror(errno));
    if (ok && !option_given(inquiry, "no-browser"))
        open_browser(&server);
    if (ok && isatty(STDERR_FILENO))
        output_notice(NULL, "serving %s until you press Ctrl-C", viewed.store);
    if (ok)
        sigwait(&endings, &(int){0});
    pthread_sigmask(SIG_UNBLOCK, &endings, NULL); /* a second one ends the program at once */
    server_stop(&server);
    alloc_free(url);
    return ok;
}

const struct question view_command = {
    .name = "view",
    .summary = "look at the whole trace in a browser",
    .description =
        "Serve a page with a timeline that zooms from the whole trace down to single "
        "instructions, a flame graph, the functions, their source, and SQL. Print its URL, open "
        "it with $BROWSER or xdg-open, and run until interrupted.\n"
        "The server listens on 127.0.0.1 only, and needs the random token in the URL. The page can "
        "read the store and the source under --source, and can add and remove notes.",
    .examples = "tracedb view app.tracedb --source ~/src/app\n"
                "tracedb view new.tracedb --base old.tracedb --port 8080 --no-browser",
    .options =
        (const struct option_spec[]){
            {"store", OPTION_TEXT, "STORE", "the store", OPERAND},
            {"port", OPTION_COUNT, "N", "listen on this port (default: 0, any free one)", 0},
            {"no-browser", OPTION_FLAG, NULL, "only print the URL", 0},
            {"source", OPTION_TEXT, "DIR", "show source text from under DIR", 0},
            {"base", OPTION_TEXT, "OLD", "colour the flame graph by the difference from this store",
             0},
            {"jobs", OPTION_COUNT, "N",
             "use at most N threads for a question (default: one a core)", 'j'},
            {0},
        },
    .run = run,
};
