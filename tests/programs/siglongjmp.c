#include "mark.h"

#include <setjmp.h>
#include <signal.h>

static sigjmp_buf landing;

HANDLER void handler(int number)
{
    mark();
    siglongjmp(landing, number);
}

void victim(void)
{
    raise(SIGUSR1);
}

void catcher(void)
{
    if (!sigsetjmp(landing, 1))
        victim();
    mark();
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, 0);
    catcher();
    catcher();
    mark();
    return 0;
}
