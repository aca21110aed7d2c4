/* Simulated CPUs. A thread takes the next free one, so threads migrate all the time. */
#include "recorder.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum { MAX_CPUS = 1024, SWITCH_TICKS = 2400 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cpu cpus[MAX_CPUS];
static unsigned cpu_count = 4, next_cpu;
static uint64_t now = 1000000000000;

static struct cpu *free_cpu(void)
{
    for (unsigned tried = 0; tried < cpu_count; tried++) {
        struct cpu *c = &cpus[next_cpu++ % cpu_count];
        if (!c->tid)
            return c;
    }
    if (cpu_count == MAX_CPUS)
        abort();
    return &cpus[cpu_count++];
}

void log_cpu_event(const char *word, const struct thread *t)
{
    log_line("%s %u %d %" PRIu64 " %" PRIu64, word, t->cpu->number, t->tid, t->tsc, t->cpu->bytes);
}

void switch_in(struct thread *t)
{
    const struct encoder *encoder = settings.architecture->encoder;
    pthread_mutex_lock(&lock);
    struct cpu *c = t->cpu = free_cpu();
    c->number = (unsigned)(c - cpus);
    c->tid = t->tid;
    if (!c->out)
        c->out = create_file("cpu%u.%s", c->number, encoder->suffix);
    t->tsc = now += SWITCH_TICKS;
    log_cpu_event("in", t);
    c->tsc = t->tsc = now += SWITCH_TICKS;
    pthread_mutex_unlock(&lock);
    encoder->switch_in(c);
}

void switch_out(struct thread *t)
{
    pthread_mutex_lock(&lock);
    t->tsc += SWITCH_TICKS;
    now = t->tsc > now ? t->tsc : now;
    log_cpu_event("out", t);
    t->cpu->tid = 0;
    t->cpu = NULL;
    pthread_mutex_unlock(&lock);
}

void note_syscall(const struct thread *t)
{
    pthread_mutex_lock(&lock);
    now = t->tsc > now ? t->tsc : now;
    pthread_mutex_unlock(&lock);
}

bool is_behind(const struct thread *t)
{
    pthread_mutex_lock(&lock);
    bool behind = t->tsc < now;
    pthread_mutex_unlock(&lock);
    return behind;
}

void stay_out(uint64_t ticks)
{
    pthread_mutex_lock(&lock);
    now += ticks;
    pthread_mutex_unlock(&lock);
}

uint64_t share_time(uint64_t tsc)
{
    static uint64_t latest;
    pthread_mutex_lock(&lock);
    tsc = latest = tsc > latest ? tsc : latest;
    pthread_mutex_unlock(&lock);
    return tsc;
}
