/* Built with speculation hardening: indirect calls, and on x86 returns too, go through thunks. */
#include "mark.h"

void target(void)
{
    mark();
}

void (*volatile indirect)(void) = target;

void dispatch(void)
{
    indirect();
    mark();
}

int main(void)
{
    dispatch();
    dispatch();
    mark();
    return 0;
}
