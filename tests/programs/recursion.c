#include "mark.h"

void descend(int depth)
{
    if (depth == 5000)
        mark();
    else
        descend(depth + 1);
    if (depth == 1234)
        mark();
}

void odd(int n);

void even(int n)
{
    if (n)
        odd(n - 1);
    else
        mark();
}

void odd(int n)
{
    even(n - 1);
}

int main(void)
{
    descend(1);
    even(2000);
    mark();
    return 0;
}
