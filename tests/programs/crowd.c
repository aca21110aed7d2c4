/* More threads than a report has lanes. */
#include <pthread.h>

static void *rest(void *nothing)
{
    return nothing;
}

int main(void)
{
    for (int i = 0; i < 120; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, rest, NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
