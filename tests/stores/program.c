/* The program of the kept stores. It has no C library, so that they hold no foreign code. */
enum { ROUNDS = 1000, STEPS = 1000, EXIT = 60 };

static volatile int sum;

void step(int amount)
{
    sum += amount; /* the line of step */
}

void advance(int amount) __attribute__((alias("step")));

void round_of_steps(int steps)
{
    for (int i = 0; i < steps; i++)
        step(i);
}

void gap_starts(void)
{
    sum = 0;
}

void gap_ends(void)
{
    sum = 1;
}

void start(void)
{
    for (int round = 0; round < ROUNDS; round++)
        round_of_steps(round == ROUNDS / 2 ? 2 * STEPS : STEPS);
    gap_starts();
    gap_ends();
    __asm__ volatile("syscall" : : "a"(EXIT), "D"(0));
}
