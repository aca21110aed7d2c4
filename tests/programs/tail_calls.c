/* With optimisation, each call that ends a function becomes a jump. */
#include "mark.h"

void last(void)
{
    mark();
    __asm__ volatile(""); /* keeps that a call */
}

void (*volatile indirect)(void) = last;

void second(void)
{
    indirect();
}

void first(void)
{
    second();
}

void pong(int n);

void ping(int n)
{
    if (n)
        pong(n - 1);
    else
        last();
}

void pong(int n)
{
    ping(n - 1);
}

int main(void)
{
    first();
    ping(100);
    ping(10000);
    mark();
    return 0;
}
