/* For a debugger to step through. The tests find lines by their comments. */
#include <stdlib.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 3000
#endif
#define INLINED static inline __attribute__((always_inline))

volatile int sink;

void leaf(int value) /* head */
{                    /* leaf opens */
    /* remark */

    sink = value; /* leaf stores */
} /* leaf closes */

int depth(int left)
{
    if (!left)
        return 0;
    int below = depth(left - 1);
    return below + 1;
}

void plain(void)
{
    for (int i = 0; i < 3; i++)
        leaf(i); /* loop */
    if (sink < 0)
        abort();                /* never */
    sink = depth(2) + depth(1); /* twice */
    sink = getppid();           /* library */
}

INLINED void inner(void)
{
    sink = 1; /* inner stores */
    leaf(7);  /* inner calls */
    sink = 2; /* inner ends */
}

INLINED void outer(void)
{
    inner();  /* outer calls */
    sink = 3; /* outer ends */
}

void host(void)
{
    sink = 4; /* host begins */
    outer();  /* host calls */
    sink = 5; /* host ends */
}

/* Its system calls let the indexer make many short chunks. */
void rounds(int count)
{
    for (int i = 0; i < count; i++) {
        leaf(i); /* each round */
        if (i % 700 == 699)
            sink = 6; /* rare */
        getppid();
    }
}

int main(void)
{
    plain(); /* main calls plain */
    host();
    rounds(ROUNDS); /* long call */
    host();         /* after long call */
    return 0;
}
