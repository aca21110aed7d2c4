/* Handlers entered after a system call, inside another handler, and in the middle of a loop. */
#include "mark.h"

#include <signal.h>
#include <sys/time.h>

static volatile sig_atomic_t spinning;

HANDLER void inner_handler(int number)
{
    (void)number;
    mark();
}

HANDLER void outer_handler(int number)
{
    (void)number;
    mark();
    raise(SIGUSR2);
    mark();
}

void raiser(void)
{
    raise(SIGUSR1);
    mark();
}

HANDLER void timer_handler(int number)
{
    (void)number;
    if (spinning)
        mark();
    spinning = 0;
}

void spinner(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, 0);
    for (spinning = 1; spinning;)
        continue;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, 0);
    mark();
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = outer_handler}, 0);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = inner_handler}, 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = timer_handler}, 0);
    raiser();
    spinner();
    mark();
    return 0;
}
