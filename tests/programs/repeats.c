/* Loops with known counts, for outlines and coverage. Build it with -O0 -g. */
static volatile int sink;

static void usual(int i)
{
    sink += i; /* usual */
}

static void odd(void)
{
    sink = 0; /* odd */
}

static void iterations(void)
{
    for (int i = 0; i < 1000; i++) { /* loop */
        usual(i);
        if (i == 600) /* test */
            odd();
    }
}

static void nested(void)
{
    for (int row = 0; row < 64; row++) {
        int column = 0;
        do
            sink += column; /* inner */
        while (++column < 48);
    }
}

static inline __attribute__((always_inline)) void inlined(void)
{
    sink++; /* inlined */
}

static int descend(int depth)
{
    return depth ? descend(depth - 1) + 1 : 0;
}

int main(void)
{
    iterations();
    nested();
    inlined();
    inlined();
    if (sink == -1) /* never */
        sink = 1;
    return descend(700) != 700;
}
