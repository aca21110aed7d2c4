/* Two million distinct call paths, and one that matters, late in the run. */
#define BRANCH(name, first, second)              \
    void name(int depth)                         \
    {                                            \
        if (depth)                               \
            first(depth - 1), second(depth - 1); \
    }

void left(int depth), right(int depth), up(int depth), down(int depth);
BRANCH(left, up, down);
BRANCH(right, up, down);
BRANCH(up, left, right);
BRANCH(down, left, right);

void late(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

int main(void)
{
    left(20);
    late();
    return 0;
}
