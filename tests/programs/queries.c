/* Something for each query to find: recursion, inlining, calls of many lengths and two threads. */
#include <pthread.h>

#define INLINED static inline __attribute__((always_inline))
#define KEPT __attribute__((noinline))

static volatile unsigned sink;

KEPT void leaf(unsigned value)
{
    sink = value;
}

INLINED void inner(unsigned value)
{
    leaf(value * value); /* the inlined call */
}

INLINED void outer(unsigned value)
{
    if (value % 3)
        inner(value); /* the call of inner */
}

KEPT void work(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++)
        outer(i); /* the call of outer */
}

KEPT unsigned fibonacci(unsigned n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

KEPT void *helper(void *argument)
{
    for (unsigned i = 0; i < 200; i++)
        work(i * 7 % 101);
    return argument;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, helper, NULL);
    sink = fibonacci(14);
    for (unsigned i = 0; i < 1500; i++)
        work(i * 37 % 211); /* the call of work */
    return pthread_join(thread, NULL);
}
