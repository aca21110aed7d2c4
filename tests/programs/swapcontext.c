/* Two coroutines wait in the same function, so only their later returns tell them apart. */
#include "mark.h"

#include <ucontext.h>

static ucontext_t scheduler, contexts[2];
static char stacks[2][1 << 16];

void yield(int self)
{
    swapcontext(&contexts[self], &scheduler);
}

void produce(void)
{
    mark();
    yield(0);
    mark();
}

void producer(void)
{
    produce();
    mark();
}

void consume(void)
{
    mark();
    yield(1);
    mark();
}

void consumer(void)
{
    consume();
    yield(1);
    mark();
}

void create(int number, void (*function)(void))
{
    getcontext(&contexts[number]);
    contexts[number].uc_stack = (stack_t){.ss_sp = stacks[number], .ss_size = sizeof *stacks};
    contexts[number].uc_link = &scheduler;
    makecontext(&contexts[number], function, 0);
}

void resume(int number)
{
    swapcontext(&scheduler, &contexts[number]);
    mark();
}

int main(void)
{
    create(0, producer);
    create(1, consumer);
    resume(0);
    resume(1);
    resume(1);
    resume(0);
    resume(1);
    mark();
    return 0;
}
