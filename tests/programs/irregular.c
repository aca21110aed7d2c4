/* One long call whose path hardly ever repeats, with more calls than a small budget holds. */
static volatile unsigned sink;

static void tick(void)
{
    sink++;
}

static void wander(void)
{
    unsigned state = 1;
    for (int i = 0; i < 24000; i++) {
        state = state * 1103515245 + 12345;
        if (state & 1 << 20)
            tick();
        if (state & 1 << 24)
            tick();
        tick();
        tick();
    }
}

int main(void)
{
    wander();
    return 0;
}
