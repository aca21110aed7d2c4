/* Requests that are no single call, with three planted causes of slowness, and a lock's holder. */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

enum { REQUESTS = 600, USUAL_WORK = 300, LONG_WORK = 60000 };

static volatile unsigned sink;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t go, holding;

KEPT void spin(unsigned rounds)
{
    while (rounds--)
        sink += rounds;
}

KEPT void receive(void)
{
    spin(1);
}

KEPT void reply(void)
{
    spin(2);
}

KEPT void rehash(void)
{
    spin(LONG_WORK);
}

KEPT void compact(void)
{
    spin(LONG_WORK / 2);
}

KEPT void update(void)
{
    pthread_mutex_lock(&lock);
    spin(USUAL_WORK);
    pthread_mutex_unlock(&lock);
}

KEPT void *hold(void *unused)
{
    sem_wait(&go);
    pthread_mutex_lock(&lock);
    sem_post(&holding);
    usleep(200000);
    rehash();
    pthread_mutex_unlock(&lock); /* the wake-up */
    return unused;
}

int main(void)
{
    pthread_t thread;
    sem_init(&go, 0, 0);
    sem_init(&holding, 0, 0);
    pthread_create(&thread, NULL, hold, NULL);
    reply();
    for (unsigned i = 0; i < REQUESTS; i++) {
        if (i == 400) {
            sem_post(&go);
            sem_wait(&holding);
        }
        receive(); /* the start */
        if (i % 200 == 50)
            rehash();
        if (i % 300 == 70)
            compact();
        update();
        reply();
    }
    receive();
    return pthread_join(thread, NULL);
}
