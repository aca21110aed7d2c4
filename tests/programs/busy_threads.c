/* A short run with a bit of everything: threads that migrate, calls, callbacks, system calls. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 3, ROUNDS = 6, NUMBERS = 12 };

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void *work(void *seed)
{
    int numbers[NUMBERS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < NUMBERS; i++)
            numbers[i] = rand_r(seed) % 1000;
        qsort(numbers, NUMBERS, sizeof *numbers, compare);
        for (int i = 0; i < 8; i++)
            getppid();
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    unsigned seeds[THREADS] = {1, 2, 3};
    for (int i = 1; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, &seeds[i]);
    work(&seeds[0]);
    for (int i = 1; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
