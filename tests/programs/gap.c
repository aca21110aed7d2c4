/* Trace is lost from `gap_starts` to `gap_ends`, which are on different branches of the stack. */
#include "mark.h"

void untraced(void)
{
    __asm__ volatile("");
}

void before_inner(void)
{
    mark();
    LABEL(gap_starts);
    untraced();
}

void before(void)
{
    before_inner();
}

void after(void)
{
    untraced();
    LABEL(gap_ends);
    mark();
}

void outer(void)
{
    before();
    after();
    mark();
}

int main(void)
{
    outer();
    after();
    return 0;
}
