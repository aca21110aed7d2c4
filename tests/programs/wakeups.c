/* A thread waits on a pipe and then on a futex, while the other works long before each wake-up. */
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ends[2], released;
static volatile int sink;

void waking(void)
{
    sink = 1;
}

void woken(void)
{
    sink = 2;
}

static void work(void)
{
    usleep(50000);
    for (int i = 0; i < 100000; i++)
        sink = i;
}

static void *wait_twice(void *unused)
{
    char byte;
    if (read(ends[0], &byte, 1) == 1)
        woken();
    syscall(SYS_futex, &released, FUTEX_WAIT, 0, NULL);
    woken();
    return unused;
}

int main(void)
{
    pthread_t waiter;
    if (pipe(ends) || pthread_create(&waiter, NULL, wait_twice, NULL))
        return 1;
    work();
    waking();
    if (write(ends[1], "", 1) != 1)
        return 1;
    work();
    waking();
    while (!syscall(SYS_futex, &released, FUTEX_WAKE, 1))
        usleep(1000);
    return pthread_join(waiter, NULL);
}
