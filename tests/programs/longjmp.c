#include "mark.h"

#include <setjmp.h>

static jmp_buf landing;

void jump(void)
{
    mark();
    longjmp(landing, 1);
}

void middle(void)
{
    jump();
}

void catcher(void)
{
    if (!setjmp(landing))
        middle();
    mark();
}

/* The jump lands in the second of four frames of one function: the one that called setjmp. */
void nest(int level)
{
    if (level == 2 && setjmp(landing))
        mark();
    else if (level < 4)
        nest(level + 1);
    else
        jump();
}

int main(void)
{
    catcher();
    catcher();
    nest(1);
    mark();
    return 0;
}
