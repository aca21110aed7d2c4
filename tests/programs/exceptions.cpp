#include "mark.h"

struct Guard {
    ~Guard()
    {
        mark();
    }
};

void thrower()
{
    mark();
    throw 1;
}

void guarded(int depth)
{
    Guard guard;
    if (depth > 1)
        guarded(depth - 1);
    else
        thrower();
}

void plain()
{
    guarded(2);
}

void rethrower()
{
    try {
        plain();
    } catch (int) {
        mark();
        throw;
    }
}

void catcher()
{
    try {
        rethrower();
    } catch (int) {
        mark();
    }
}

int main()
{
    catcher();
    mark();
}
