/* With optimisation, the branch that calls a cold function moves to split.cold. */
#include "mark.h"

volatile int result;

__attribute__((cold)) void complain(void)
{
    mark();
}

void split(int value)
{
    if (value < 0) {
        complain();
        result = value;
        complain();
    }
    result = 1;
    mark();
}

int main(void)
{
    split(1);
    split(-1);
    mark();
    return 0;
}
