#include "indexer/pipeline/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "indexer/pipeline/child.h"
#include "indexer/pipeline/watchdog.h"

enum message_kind { MESSAGE_NOTICE, MESSAGE_PROGRESS, MESSAGE_DONE, MESSAGE_FAILED, MESSAGE_CRASH };

/* From the child. It waits for the answer to a progress report: whether to go on. */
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
    error_set(&message.text, ERROR_FAILED, "%s", text);
    tell_parent(&message, sizeof message);
}

static bool send_progress(void *context, const struct index_progress *progress)
{
    (void)context;
    bool go_on = true;
    tell_parent(&(struct message){.kind = MESSAGE_PROGRESS, .progress = *progress},
                offsetof(struct message, text));
    while (recv(to_parent, &go_on, sizeof go_on, 0) < 0 && errno == EINTR)
        ;
    return go_on;
}

/* Installed until it has reported, or a second thread's crash would end the process before that. */
static void report_crash(int number)
{
    tell_parent(&(struct message){.kind = MESSAGE_CRASH, .piece = piece_in_progress()},
                offsetof(struct message, text));
    signal(number, SIG_DFL);
    raise(number);
}

static _Noreturn void be_child(const struct job_order *order, int socket)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, HANG_SIGNAL};
    struct sigaction action = {.sa_handler = report_crash, .sa_flags = SA_ONSTACK};
    to_parent = socket;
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
    for (ssize_t got; (got = recv(socket, &message, sizeof message, 0));) {
        if (got < 0 && errno != EINTR && errno != ECONNRESET)
            break;
        if (got < 0)
            continue;
        if (message.kind == MESSAGE_PROGRESS) {
            bool go_on =
                !observer->progress || observer->progress(observer->context, &message.progress);
            send(socket, &go_on, sizeof go_on, MSG_NOSIGNAL);
        } else if (message.kind != MESSAGE_NOTICE) {
            last = message;
        } else if (observer->notice) {
            observer->notice(observer->context, message.text.message);
        }
    }
    return last;
}

static bool attempt(const struct job_order *order, const struct index_observer *observer,
                    struct message *last, int *status, struct error *error)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return fail(error, "cannot start the decoder: %s", strerror(errno));
    pid_t child = child_start(error);
    if (!child) {
        close(sockets[0]);
        be_child(order, sockets[1]);
    }
    close(sockets[1]);
    if (child > 0) {
        *last = listen_to_child(sockets[0], observer);
        *status = child_wait(child);
    }
    close(sockets[0]);
    return child > 0;
}

bool supervise_job(struct job_order *order, const struct index_observer *observer,
                   struct index_progress *result, struct error *error)
{
    struct message last;
    int status = 0;
    order->key = job_key(order->options, order->recording, &order->plan);
    order->input_version = input_version(order->recording);
    order->input_stamp = input_stamp(order->recording);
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
        char *text = text_format("the decoder %s on a piece of %s; %s",
                                 WTERMSIG(status) == HANG_SIGNAL ? "hung" : "crashed",
                                 planned->piece.buffer->name,
                                 hopeless ? "recording that piece as a gap" : "trying again");
        if (observer->notice)
            observer->notice(observer->context, text);
        free(text);
    }
    return false;
}
