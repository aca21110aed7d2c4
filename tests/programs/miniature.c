/* The functions of queries.c in a few hundred instructions, with no C library. */
#define KEPT __attribute__((noinline))

enum { EXIT = 60 };

static volatile unsigned sink;

KEPT void leaf(unsigned value)
{
    sink = value;
}

static inline __attribute__((always_inline)) void inner(unsigned value)
{
    if (value % 3)
        leaf(value);
}

KEPT void work(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++)
        inner(i);
}

void start(void)
{
    for (unsigned i = 0; i < 5; i++)
        work(i == 3 ? 20 : 3);
    __asm__ volatile("syscall" : : "a"(EXIT), "D"(0));
}
