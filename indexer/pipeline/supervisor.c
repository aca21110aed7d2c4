#include "indexer/pipeline/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum message_kind { MESSAGE_NOTICE, MESSAGE_PROGRESS, MESSAGE_DONE, MESSAGE_FAILED, MESSAGE_CRASH };

/* From the child. The only thing sent to it is a request to stop. */
struct message {
    enum message_kind kind;
    size_t piece; /* in which it crashed */
    struct index_progress progress;
    struct error text;
};

static int to_parent; /* the crash handler needs it */

static void tell_parent(const struct message *message, size_t size)
{
    send(to_parent, message, size, MSG_NOSIGNAL);
}

static void send_notice(void *context, const char *text)
{
    (void)context;
    struct message message = {.kind = MESSAGE_NOTICE};
    error_set(&message.text, false, "%s", text);
    tell_parent(&message, sizeof message);
}

static bool send_progress(void *context, const struct index_progress *progress)
{
    (void)context;
    char request;
    tell_parent(&(struct message){.kind = MESSAGE_PROGRESS, .progress = *progress},
                offsetof(struct message, text));
    return recv(to_parent, &request, 1, MSG_DONTWAIT) != 1;
}

static void report_crash(int signal)
{
    tell_parent(&(struct message){.kind = MESSAGE_CRASH, .piece = piece_in_progress()},
                offsetof(struct message, text));
    raise(signal);
}

static _Noreturn void be_child(const struct job_order *order, int socket, pid_t parent)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
    struct sigaction action = {.sa_handler = report_crash, .sa_flags = (int)SA_RESETHAND};
    to_parent = socket;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i], &action, NULL);

    struct message message = {0};
    struct index_observer observer = {NULL, send_notice, send_progress};
    bool ok = job_run(order, &observer, &message.progress, &message.text);
    message.kind = ok ? MESSAGE_DONE : MESSAGE_FAILED;
    tell_parent(&message, sizeof message);
    exit(EXIT_SUCCESS);
}

/* Returns the child's last word: done, failed or crashed. */
static struct message listen_to_child(int socket, const struct index_observer *observer)
{
    struct message message, last = {.kind = MESSAGE_CRASH, .piece = SIZE_MAX};
    bool asked_to_stop = false;
    for (ssize_t got; (got = recv(socket, &message, sizeof message, 0));) {
        if (got < 0 && errno != EINTR && errno != ECONNRESET)
            break;
        if (got < 0)
            continue;
        if (message.kind == MESSAGE_NOTICE && observer->notice)
            observer->notice(observer->context, message.text.message);
        else if (message.kind == MESSAGE_PROGRESS && observer->progress && !asked_to_stop &&
                 (asked_to_stop = !observer->progress(observer->context, &message.progress)))
            send(socket, "", 1, MSG_NOSIGNAL);
        else if (message.kind > MESSAGE_PROGRESS)
            last = message;
    }
    return last;
}

static bool attempt(const struct job_order *order, const struct index_observer *observer,
                    struct message *last, int *status, struct error *error)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return fail(error, "cannot start the decoder: %s", strerror(errno));
    fflush(NULL);
    pid_t parent = getpid(), child = fork();
    int cause = errno;
    if (!child) {
        close(sockets[0]);
        be_child(order, sockets[1], parent);
    }
    close(sockets[1]);
    if (child > 0) {
        *last = listen_to_child(sockets[0], observer);
        while (waitpid(child, status, 0) < 0 && errno == EINTR)
            ;
    }
    close(sockets[0]);
    return child > 0 || fail(error, "cannot start the decoder: %s", strerror(cause));
}

bool supervise_job(struct job_order *order, const struct index_observer *observer,
                   struct index_progress *result, struct error *error)
{
    struct message last;
    int status = 0;
    while (attempt(order, observer, &last, &status, error)) {
        if (last.kind == MESSAGE_FAILED) {
            *error = last.text;
            return false;
        }
        if (last.kind == MESSAGE_DONE && !status) {
            *result = last.progress;
            return true;
        }
        if (last.kind == MESSAGE_DONE || last.piece >= order->plan.pieces.count)
            return fail(error,
                        "indexing ended abnormally (%s); the same command goes on from the "
                        "last checkpoint",
                        WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "with an error status");
        struct planned_piece *planned = &order->plan.pieces.data[last.piece];
        bool hopeless = ++planned->crashes == CRASHES_BEFORE_GIVING_UP;
        char *text =
            text_format("the decoder crashed on a piece of %s; %s", planned->piece.buffer->name,
                        hopeless ? "recording that piece as a gap" : "trying again");
        if (observer->notice)
            observer->notice(observer->context, text);
        free(text);
    }
    return false;
}
