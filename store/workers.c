#include "store/workers.h"

#include <sched.h>

enum { RESULTS_FOR_A_WORKER = 2 };

struct schedule {
    struct store *store;
    const struct tasks *tasks;
    pthread_mutex_t lock;
    pthread_cond_t advanced;
    size_t most_unfinished;
    size_t started, finished;
    bool *has_run;
    size_t first_failure; /* SIZE_MAX if there is none */
    struct error *error;
    struct pool *pool;
    bool finishing, out_of_memory;
};

struct worker_thread {
    struct worker worker;
    struct schedule *schedule;
    pthread_t thread;
};

/* This and the next are called with the lock. */
static bool take_task(struct schedule *schedule, size_t *task)
{
    while (schedule->started - schedule->finished >= schedule->most_unfinished &&
           !schedule->out_of_memory)
        pthread_cond_wait(&schedule->advanced, &schedule->lock);
    if (schedule->started == schedule->tasks->count || schedule->first_failure != SIZE_MAX ||
        schedule->out_of_memory)
        return false;
    *task = schedule->started++;
    return true;
}

/* Lets go of the lock for each, as it may take long, or never return. */
static void finish_tasks(struct schedule *schedule)
{
    const struct tasks *tasks = schedule->tasks;
    while (!schedule->finishing && !schedule->out_of_memory &&
           schedule->has_run[schedule->finished]) {
        size_t task = schedule->finished;
        schedule->finishing = true;
        pthread_mutex_unlock(&schedule->lock);
        if (tasks->finish)
            tasks->finish(tasks->context, task);
        pthread_mutex_lock(&schedule->lock);
        schedule->finishing = false;
        store_base(schedule->store)->progress.tasks = ++schedule->finished;
        pthread_cond_broadcast(&schedule->advanced);
    }
}

static void run_tasks(struct schedule *schedule, struct worker *worker)
{
    worker->replay = replay_create(schedule->store);
    pthread_mutex_lock(&schedule->lock);
    for (size_t task; take_task(schedule, &task);) {
        pthread_mutex_unlock(&schedule->lock);
        bool ok = schedule->tasks->run(schedule->tasks->context, worker, task);
        pthread_mutex_lock(&schedule->lock);
        if (!ok && task < schedule->first_failure) {
            schedule->first_failure = task;
            *schedule->error = worker->error;
        }
        schedule->has_run[task] = true;
        finish_tasks(schedule);
    }
    pthread_mutex_unlock(&schedule->lock);
    replay_destroy(worker->replay);
}

static void *give_up(struct schedule *schedule)
{
    pthread_mutex_lock(&schedule->lock);
    schedule->out_of_memory = true;
    pthread_cond_broadcast(&schedule->advanced);
    pthread_mutex_unlock(&schedule->lock);
    return NULL;
}

/* The asker's stack must stay until all threads have ended. */
static void *work(void *context)
{
    struct worker_thread *own = context;
    ON_OUT_OF_MEMORY (own->schedule->pool)
        return give_up(own->schedule);
    run_tasks(own->schedule, &own->worker);
    return NULL;
}

size_t workers_allowed(unsigned jobs)
{
    size_t allowed = jobs;
    cpu_set_t cpus;
    if (!allowed)
        allowed = sched_getaffinity(0, sizeof cpus, &cpus) ? 1 : (size_t)CPU_COUNT(&cpus);
    return sqlite3_threadsafe() ? MIN_OF(allowed, MAX_WORKERS) : 1;
}

static size_t count_workers(const struct store *store, const struct tasks *tasks)
{
    return MIN_OF(MAX_OF(tasks->count / tasks->worth_a_worker, 1), workers_allowed(store->jobs));
}

bool workers_run(struct store *store, const struct tasks *tasks, struct error *error)
{
    size_t wanted = count_workers(store_base(store), tasks), count = 1;
    struct schedule schedule = {store,
                                tasks,
                                PTHREAD_MUTEX_INITIALIZER,
                                PTHREAD_COND_INITIALIZER,
                                tasks->finish ? wanted * RESULTS_FOR_A_WORKER : SIZE_MAX,
                                .has_run = alloc_zeroed(tasks->count + 1, sizeof(bool)),
                                .first_failure = SIZE_MAX,
                                .error = error,
                                .pool = current_pool()};
    struct worker_thread *threads = alloc_zeroed(wanted, sizeof *threads);
    for (size_t i = 0; i < wanted; i++)
        threads[i] = (struct worker_thread){{.number = i}, .schedule = &schedule};
    store_base(store)->progress.tasks = 0;
    store_base(store)->progress.all_tasks = tasks->count;
    while (count < wanted && !pthread_create(&threads[count].thread, NULL, work, &threads[count]))
        count++;
    work(threads);
    for (size_t i = 1; i < count; i++)
        pthread_join(threads[i].thread, NULL);
    store_base(store)->progress.all_tasks = 0;
    if (schedule.out_of_memory)
        out_of_memory();
    alloc_free(threads);
    alloc_free(schedule.has_run);
    return schedule.first_failure == SIZE_MAX;
}
