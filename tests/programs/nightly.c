/* A program whose one function costs more from night to night: -DROUNDS=N. */
#ifndef ROUNDS
#define ROUNDS 1
#endif

/* Four instructions a round. */
__attribute__((noinline)) static void handle_request(void)
{
    int left = ROUNDS;
    __asm__ volatile("1: nop; nop; dec %0; jnz 1b" : "+r"(left));
}

int main(void)
{
    for (int request = 0; request < 10; request++)
        handle_request();
    return 0;
}
