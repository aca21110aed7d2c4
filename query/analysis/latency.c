/* Chunks decode alone, so several workers replay those that the index names. What they find is
 * merged in a way that does not depend on who replayed what. */
#include "query/analysis/latency.h"

#include "query/engine/chunks.h"
#include "store/workers.h"

enum { CHUNKS_WORTH_A_WORKER = 16 };

typedef int call_order(const void *, const void *);

struct task {
    const struct span *span;
    struct chunk_row chunk;
};

struct job {
    const struct latency_request *request;
    vec(struct task) tasks;
    struct map groups[MAX_WORKERS]; /* by key */
};

struct counter {
    const struct latency_request *request;
    const struct span *span;
    struct map *groups;
    const struct replay *replay;
    struct under_search under;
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

static void count_call(void *context, const struct call *call)
{
    struct counter *counter = context;
    const struct latency_request *request = counter->request;
    uint32_t key = request->split == SPLIT_BY_CALLER   ? call->caller
                   : request->split == SPLIT_BY_THREAD ? call->thread
                                                       : 0;
    struct latency_group *group = group_for(counter->groups, key);
    group->incomplete += !call->complete;
    if (!call->complete)
        return;
    if (call_is_timed(call))
        distribution_add(&group->of[MEASURE_TIME], (struct frequency){call->duration_ns, 1});
    distribution_add(&group->of[MEASURE_INSTRUCTIONS], (struct frequency){call->instructions, 1});
    struct waits waits = request->history ? waits_of_call(request->history, call)
                                          : (struct waits){.kernel_ns = UNKNOWN};
    if (waits.kernel_ns != UNKNOWN) {
        waits_add(&group->waits, waits);
        group->split_ns += call->duration_ns;
    }
    offer(&group->slowest, call, request->slowest, by_slowness(request));
    offer(&group->sample, call, request->sample, by_lot);
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    struct counter *counter = context;
    const struct function_set *functions = counter->request->functions;
    if (call && !call->continued && span_has(counter->span, call->index) &&
        (functions->count == 1 || function_set_has(functions, frame->function)) &&
        replay_is_under(counter->replay, counter->request->under, &counter->under))
        count_call(counter, call);
}

static bool replay_task(void *context, struct worker *worker, size_t number)
{
    struct job *job = context;
    const struct task *task = &job->tasks.data[number];
    const struct function_set *functions = job->request->functions;
    struct counter counter = {job->request, task->span, &job->groups[worker->number],
                              .replay = worker->replay};
    struct replay_observer observer = {&counter, .leave = see_leave,
                                       .only_function =
                                           functions->count == 1 ? *functions->data : 0};
    struct replay *replay = worker->replay;
    return replay_load(replay, &task->chunk, &worker->error) &&
           replay_run(replay, UNKNOWN, &observer, &worker->error);
}

static bool list_tasks(struct store *store, struct job *job, struct error *error)
{
    bool ok = true;
    vec_each (span, job->request->range) {
        struct id_list chunks = {0};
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

void latency_group_add(struct latency_group *into, const struct latency_group *from)
{
    into->incomplete += from->incomplete;
    waits_add(&into->waits, from->waits);
    into->split_ns += from->split_ns;
    for (size_t i = 0; i < COUNT_OF(into->of); i++)
        distribution_merge(&into->of[i], &from->of[i]);
}

static void merge_group(const struct latency_request *request, struct latency_group *into,
                        const struct latency_group *from)
{
    latency_group_add(into, from);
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

void latency_group_release(struct latency_group *group)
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

static void collect(struct job *job, struct latency *latency)
{
    const struct latency_request *request = job->request;
    struct map groups = {0};
    for (struct map *found = job->groups; found < job->groups + MAX_WORKERS; found++) {
        map_each (entry, found) {
            merge_group(request, &latency->all, entry->value);
            if (request->split != SPLIT_NONE)
                merge_group(request, group_for(&groups, (uint32_t)entry->key), entry->value);
            latency_group_release(entry->value);
        }
        map_free_all(found);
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
    struct job job = {.request = request};
    struct call_list rows = {0};
    struct counter counter = {request, .groups = job.groups};
    bool ok = request->markers ? marked_spans_each(request->markers, request->range, request->under,
                                                   count_call, &counter, error)
                               : list_tasks(store, &job, error) &&
                                     calls_with_rows(store, request->range, request->functions,
                                                     (struct call_filter){.under = request->under},
                                                     &rows, error);
    vec_each (call, &rows)
        count_call(&counter, call);
    struct tasks tasks = {&job, job.tasks.count, CHUNKS_WORTH_A_WORKER, .run = replay_task};
    ok = ok && workers_run(store, &tasks, error);
    collect(&job, latency);
    vec_free(&rows);
    vec_free(&job.tasks);
    return ok;
}

void latency_release(struct latency *latency)
{
    latency_group_release(&latency->all);
    vec_each (group, &latency->groups)
        latency_group_release(group);
    vec_free(&latency->groups);
}
