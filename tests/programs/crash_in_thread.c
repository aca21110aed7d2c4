/* One thread crashes while another is busy. */
#include <pthread.h>

int *volatile nowhere;
volatile int steps;

void *fault(void *argument)
{
    steps = 1;
    *nowhere = 2;
    return argument;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, fault, NULL);
    for (;;)
        steps++;
}
