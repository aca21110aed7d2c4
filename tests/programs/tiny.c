/* Calls, returns and branches of each kind in very little code. It needs no C library. */
static int odd(int number)
{
    return number * 3 + 1;
}

static int even(int number)
{
    return number / 2;
}

static int (*volatile steps[])(int) = {even, odd};

static inline __attribute__((always_inline)) int step(int number)
{
    return steps[number % 2](number);
}

static int collatz(int number)
{
    return number == 1 ? 0 : 1 + collatz(step(number));
}

void _start(void)
{
    __attribute__((unused)) volatile int total = 0;
    for (int number = 1; number < 12; number++)
        total += collatz(number);
#ifdef __x86_64__
    __asm__ volatile("syscall" : : "a"(231), "D"(0)); /* exit_group */
#else
    __asm__ volatile("mov x8, 94; mov x0, 0; svc 0");
#endif
}
