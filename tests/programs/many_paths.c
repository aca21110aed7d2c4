/* Two million distinct call paths, in two halves. */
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

void between(void)
{
}

int main(void)
{
    left(19);
    between();
    right(19);
    return 0;
}
