/* Stores through a null pointer in the middle of a block, or aborts if it has an argument. */
#include <stdlib.h>

int *volatile nowhere;
volatile int steps;

void fault(void)
{
    steps = 1;
    *nowhere = 2;
    steps = 3;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        abort();
    fault();
    return 0;
}
