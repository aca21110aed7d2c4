/* A library function that is bound lazily and then makes the longest chain of tail calls. */
#ifdef LIBRARY
static volatile int work;

#define LINK(name, next)                             \
    static __attribute__((noinline)) void name(void) \
    {                                                \
        work++;                                      \
        next;                                        \
    }
LINK(fifth, )
LINK(fourth, fifth())
LINK(third, fourth())
LINK(second, third())

void first(void)
{
    work++;
    second();
}
#else
void first(void);

int main(void)
{
    first();
    return 0;
}
#endif
