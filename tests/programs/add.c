#ifndef ROUNDS
#define ROUNDS 100
#endif

volatile int sum;

void add(int n)
{
    sum += n;
}

int main(void)
{
    for (int i = 0; i < ROUNDS; i++)
        add(i);
}
