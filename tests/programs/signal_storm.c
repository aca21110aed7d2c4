/* Timer signals strike at calls, returns and branches of every kind. Each round of the loop
 * enters direct() once and leaf() twice. */
#include "mark.h"

#include <signal.h>
#include <sys/time.h>

enum { SIGNALS = 40 };

static volatile sig_atomic_t received;

HANDLER void handler(int number)
{
    (void)number;
    if (++received < SIGNALS)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 100}}, 0);
}

void leaf(void)
{
    __asm__ volatile("");
}

void (*volatile indirect)(void) = leaf;

void direct(void)
{
    indirect();
    leaf();
}

void storm(void)
{
    raise(SIGALRM);
    do
        direct();
    while (received < SIGNALS);
    mark();
}

int main(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, 0);
    storm();
    mark();
    return 0;
}
