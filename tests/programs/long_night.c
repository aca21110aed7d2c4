/* What a checkpoint has to carry, all at once: threads that migrate, each with coroutines that are
 * suspended deep in a recursion, and a place where the recorder can lose trace. */
#include <pthread.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#include "mark.h"

enum { THREADS = 3, COROUTINES = 2, ROUNDS = 5, NUMBERS = 300, STACK_BYTES = 1 << 16 };

static _Thread_local ucontext_t scheduler, coroutines[COROUTINES];
static _Thread_local unsigned seed;

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void sort_some(void)
{
    int numbers[NUMBERS];
    for (int i = 0; i < NUMBERS; i++)
        numbers[i] = rand_r(&seed) % 1000;
    qsort(numbers, NUMBERS, sizeof *numbers, compare);
}

static void descend(int self, int depth)
{
    if (depth)
        descend(self, depth - 1);
    sort_some();
    swapcontext(&coroutines[self], &scheduler);
}

static void lose_trace(void)
{
    LABEL(gap_starts);
    mark();
    mark();
    LABEL(gap_ends);
    mark();
}

static void *work(void *unused)
{
    char stacks[COROUTINES][STACK_BYTES];
    for (int i = 0; i < COROUTINES; i++) {
        getcontext(&coroutines[i]);
        coroutines[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = STACK_BYTES};
        makecontext(&coroutines[i], (void (*)(void))descend, 2, i, ROUNDS);
    }
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COROUTINES; i++)
            swapcontext(&scheduler, &coroutines[i]);
        if (round == ROUNDS / 2)
            lose_trace();
        for (int i = 0; i < 8; i++)
            getppid();
    }
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int i = 1; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    work(NULL);
    for (int i = 1; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
