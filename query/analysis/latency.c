/* Chunks decode alone, so several workers replay those that the index names, each with a store of
 * its own. What they find is merged in a way that does not depend on who replayed what. */
#include "query/analysis/latency.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "query/chunks.h"

enum { MAX_WORKERS = 16, CHUNKS_WORTH_A_WORKER = 16 };

typedef int call_order(const void *, const void *);

struct task {
    const struct span *span;
    struct chunk_row chunk;
};

struct job {
    const struct latency_request *request;
    const char *path;
    vec(struct task) tasks;
    atomic_size_t taken;
};

struct worker {
    struct job *job;
    const struct span *span;
    struct map groups; /* by key */
    pthread_t thread;
    bool failed;
    struct error error;
};

static int by_position(const struct call *a, const struct call *b)
{
    if (a->thread != b->thread)
        return ORDER_OF(a->thread, b->thread);
    return a->index != b->index ? ORDER_OF(a->index, b->index) : ORDER_OF(a->function, b->function);
}

static int by_instructions(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    int order = ORDER_OF(b->instructions, a->instructions);
    return order ? order : by_position(a, b);
}

static int by_duration(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    int order = ORDER_OF(b->duration_ns, a->duration_ns);
    return order ? order : by_instructions(a, b);
}

/* Hashed twice, so that evenly spaced calls get unrelated lots. */
static size_t lot_of(const struct call *call)
{
    return map_hash(map_hash(call->index + 1) + call->thread);
}

static int by_lot(const void *a, const void *b)
{
    int order = ORDER_OF(lot_of(a), lot_of(b));
    return order ? order : by_position(a, b);
}

static call_order *by_slowness(const struct latency_request *request)
{
    return request->measure == MEASURE_TIME ? by_duration : by_instructions;
}

static void keep_first(struct call_list *list, uint64_t wanted, call_order *order)
{
    vec_sort(list, order);
    list->count = MIN_OF(list->count, wanted);
}

/* Once the list is full, its first `wanted` are in order, and the last of them is the one to beat.
 */
static inline void offer(struct call_list *list, const struct call *call, uint64_t wanted,
                         call_order *order)
{
    if (!wanted || (list->count >= wanted && order(call, &list->data[wanted - 1]) > 0))
        return;
    vec_push(list, *call);
    if (list->count % wanted == 0)
        keep_first(list, wanted, order);
}

static struct latency_group *group_for(struct map *groups, uint32_t key)
{
    struct latency_group *group = map_get(groups, key);
    if (!group) {
        group = alloc_zeroed(1, sizeof *group);
        group->key = key;
        map_put(groups, key, group);
    }
    return group;
}

static void count_call(struct worker *worker, const struct call *call)
{
    const struct latency_request *request = worker->job->request;
    uint32_t key = request->split == SPLIT_BY_CALLER   ? call->caller
                   : request->split == SPLIT_BY_THREAD ? call->thread
                                                       : 0;
    struct latency_group *group = group_for(&worker->groups, key);
    group->incomplete += !call->complete;
    if (!call->complete)
        return;
    if (call_is_timed(call))
        distribution_add(&group->of[MEASURE_TIME], (struct tally){call->duration_ns, 1});
    distribution_add(&group->of[MEASURE_INSTRUCTIONS], (struct tally){call->instructions, 1});
    offer(&group->slowest, call, request->slowest, by_slowness(request));
    offer(&group->sample, call, request->sample, by_lot);
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    struct worker *worker = context;
    const struct function_set *functions = worker->job->request->functions;
    if (call && !call->continued && span_has(worker->span, call->index) &&
        (functions->count == 1 || function_set_has(functions, frame->function)))
        count_call(worker, call);
}

static void replay_tasks(struct worker *worker, struct store *store)
{
    struct job *job = worker->job;
    const struct function_set *functions = job->request->functions;
    struct replay_observer observer = {
        worker, .leave = see_leave, .only_function = functions->count == 1 ? *functions->data : 0};
    struct replay *replay = replay_create(store);
    for (size_t next; !worker->failed && (next = job->taken++) < job->tasks.count;) {
        worker->span = job->tasks.data[next].span;
        worker->failed = !replay_load(replay, &job->tasks.data[next].chunk, &worker->error) ||
                         !replay_run(replay, UNKNOWN, &observer, &worker->error);
    }
    replay_destroy(replay);
}

/* A worker that cannot open the store leaves its share to the others. */
static void *help(void *context)
{
    struct worker *worker = context;
    struct store *store = store_open(worker->job->path, &worker->error);
    if (store) {
        replay_tasks(worker, store);
        store_close(store);
    }
    return NULL;
}

static bool list_tasks(struct store *store, struct job *job, struct error *error)
{
    bool ok = true;
    vec_each (span, job->request->range) {
        struct chunk_list chunks = {0};
        ok = ok &&
             span_chunks(store, span, CHUNKS_ENTERING, job->request->functions, &chunks, error);
        for (size_t i = 0; ok && i < chunks.count; i++) {
            vec_push(&job->tasks, (struct task){.span = span});
            ok = chunk_by_ordinal(store, span->thread, chunks.data[i],
                                  &vec_last(&job->tasks)->chunk, error);
        }
        vec_free(&chunks);
    }
    return ok;
}

static size_t workers_for(const struct store *store, const struct job *job)
{
    cpu_set_t cpus;
    /* A partial store may have grown by the time that it is opened again. */
    if (!store->finished || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return 1;
    size_t useful = MIN_OF(1 + job->tasks.count / CHUNKS_WORTH_A_WORKER, MAX_WORKERS);
    return MIN_OF(useful, (size_t)CPU_COUNT(&cpus));
}

static void merge_group(const struct latency_request *request, struct latency_group *into,
                        const struct latency_group *from)
{
    into->incomplete += from->incomplete;
    for (size_t i = 0; i < COUNT_OF(into->of); i++)
        distribution_merge(&into->of[i], &from->of[i]);
    vec_each (call, &from->slowest)
        offer(&into->slowest, call, request->slowest, by_slowness(request));
    vec_each (call, &from->sample)
        offer(&into->sample, call, request->sample, by_lot);
}

static void finish_group(const struct latency_request *request, struct latency_group *group)
{
    for (size_t i = 0; i < COUNT_OF(group->of); i++)
        distribution_sort(&group->of[i]);
    keep_first(&group->slowest, request->slowest, by_slowness(request));
    keep_first(&group->sample, request->sample, by_lot);
    vec_sort(&group->sample, by_slowness(request));
}

static void release_group(struct latency_group *group)
{
    for (size_t i = 0; i < COUNT_OF(group->of); i++)
        distribution_release(&group->of[i]);
    vec_free(&group->slowest);
    vec_free(&group->sample);
}

static int by_count(const void *left, const void *right)
{
    const struct latency_group *a = left, *b = right;
    int order = ORDER_OF(latency_count(b), latency_count(a));
    return order ? order : ORDER_OF(a->key, b->key);
}

static void collect(const struct latency_request *request, struct worker *workers, size_t count,
                    struct latency *latency)
{
    struct map groups = {0};
    for (struct worker *worker = workers; worker < workers + count; worker++) {
        map_each (entry, &worker->groups) {
            merge_group(request, &latency->all, entry->value);
            if (request->split != SPLIT_NONE)
                merge_group(request, group_for(&groups, (uint32_t)entry->key), entry->value);
            release_group(entry->value);
        }
        map_free_all(&worker->groups);
    }
    finish_group(request, &latency->all);
    map_each (entry, &groups) {
        finish_group(request, entry->value);
        vec_push(&latency->groups, *(struct latency_group *)entry->value);
    }
    map_free_all(&groups);
    vec_sort(&latency->groups, by_count);
}

bool latency_measure(struct store *store, const struct latency_request *request,
                     struct latency *latency, struct error *error)
{
    *latency = (struct latency){0};
    struct job job = {.request = request, .path = store->database.path};
    struct call_list rows = {0};
    bool ok = list_tasks(store, &job, error) &&
              calls_with_rows(store, request->range, request->functions, &rows, error);
    if (ok) {
        size_t wanted = workers_for(store, &job), count = 1;
        struct worker *workers = alloc_zeroed(wanted, sizeof *workers);
        for (size_t i = 0; i < wanted; i++)
            workers[i].job = &job;
        while (count < wanted &&
               pthread_create(&workers[count].thread, NULL, help, &workers[count]) == 0)
            count++;
        vec_each (call, &rows)
            count_call(workers, call);
        replay_tasks(workers, store);
        for (size_t i = 0; i < count; i++) {
            if (i)
                pthread_join(workers[i].thread, NULL);
            if (workers[i].failed) {
                *error = workers[i].error;
                ok = false;
            }
        }
        collect(request, workers, count, latency);
        free(workers);
    }
    vec_free(&rows);
    vec_free(&job.tasks);
    return ok;
}

void latency_release(struct latency *latency)
{
    release_group(&latency->all);
    vec_each (group, &latency->groups)
        release_group(group);
    vec_free(&latency->groups);
}
