#include "query/engine/workers.h"

#include <sched.h>

enum { RESULTS_FOR_A_WORKER = 2 };

struct crew {
    struct store *store;
    const struct tasks *tasks;
    pthread_mutex_t lock;
    pthread_cond_t advanced;
    size_t most_unfinished;
    size_t started, finished;
    bool *has_run;
    size_t first_failure; /* SIZE_MAX if there is none */
    struct error *error;
};

struct member {
    struct worker worker;
    struct crew *crew;
    pthread_t thread;
};

/* This and the next are called with the lock. */
static bool take_task(struct crew *crew, size_t *task)
{
    while (crew->started - crew->finished >= crew->most_unfinished)
        pthread_cond_wait(&crew->advanced, &crew->lock);
    if (crew->started == crew->tasks->count || crew->first_failure != SIZE_MAX)
        return false;
    *task = crew->started++;
    return true;
}

static void finish_tasks(struct crew *crew)
{
    for (; crew->finished < crew->started && crew->has_run[crew->finished]; crew->finished++)
        if (crew->tasks->finish)
            crew->tasks->finish(crew->tasks->context, crew->finished);
    pthread_cond_broadcast(&crew->advanced);
}

static void *work(void *context)
{
    struct member *member = context;
    struct crew *crew = member->crew;
    const struct store *store = crew->store;
    pthread_mutex_lock(&crew->lock);
    for (size_t task; take_task(crew, &task);) {
        size_t finished = crew->finished;
        pthread_mutex_unlock(&crew->lock);
        if (store->progress && !member->worker.number)
            store->progress(store->progress_context, finished, crew->tasks->count);
        bool ok = crew->tasks->run(crew->tasks->context, &member->worker, task);
        pthread_mutex_lock(&crew->lock);
        if (!ok && task < crew->first_failure) {
            crew->first_failure = task;
            *crew->error = member->worker.error;
        }
        crew->has_run[task] = true;
        finish_tasks(crew);
    }
    pthread_mutex_unlock(&crew->lock);
    scan_release(&member->worker.scan);
    return NULL;
}

static size_t count_workers(const struct store *store, const struct tasks *tasks)
{
    size_t allowed = store->jobs;
    cpu_set_t cpus;
    if (!allowed)
        allowed = sched_getaffinity(0, sizeof cpus, &cpus) ? 1 : (size_t)CPU_COUNT(&cpus);
    size_t useful = MAX_OF(tasks->count / tasks->worth_a_worker, 1);
    return sqlite3_threadsafe() ? MIN_OF(MIN_OF(useful, allowed), MAX_WORKERS) : 1;
}

bool workers_run(struct store *store, const struct tasks *tasks, struct error *error)
{
    size_t wanted = count_workers(store, tasks), count = 1;
    struct crew crew = {store,
                        tasks,
                        PTHREAD_MUTEX_INITIALIZER,
                        PTHREAD_COND_INITIALIZER,
                        tasks->finish ? wanted * RESULTS_FOR_A_WORKER : SIZE_MAX,
                        .has_run = alloc_zeroed(tasks->count + 1, sizeof(bool)),
                        .first_failure = SIZE_MAX,
                        .error = error};
    struct member *members = alloc_zeroed(wanted, sizeof *members);
    for (size_t i = 0; i < wanted; i++)
        members[i] = (struct member){{i, .scan.store = store}, .crew = &crew};
    while (count < wanted && !pthread_create(&members[count].thread, NULL, work, &members[count]))
        count++;
    work(members);
    for (size_t i = 1; i < count; i++)
        pthread_join(members[i].thread, NULL);
    if (store->progress)
        store->progress(store->progress_context, tasks->count, tasks->count);
    free(members);
    free(crew.has_run);
    return crew.first_failure == SIZE_MAX;
}
