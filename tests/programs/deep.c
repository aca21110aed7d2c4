enum { DEPTH = 300000 };

volatile int sum;

void bottom(void)
{
    sum++;
}

void dive(int n)
{
    if (n > 1)
        dive(n - 1);
    else
        bottom();
    sum++;
}

int main(void)
{
    dive(DEPTH);
    dive(DEPTH);
}
