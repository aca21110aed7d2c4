/* The trace starts at `trace_starts`, three frames deep. */
#include "mark.h"

void untraced(void)
{
    __asm__ volatile("");
}

void inner(void)
{
    untraced();
    LABEL(trace_starts);
    mark();
}

void outer(void)
{
    inner();
    mark();
}

int main(void)
{
    outer();
    inner();
    return 0;
}
