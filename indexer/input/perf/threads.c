/* The threads of a perf.data file, and which of them ran when on each CPU. */
#include "indexer/input/perf/steps.h"

struct thread {
    struct thread_ref ref;
    const char *name;
};

struct threads {
    struct arena *arena;
    struct map all; /* by pid and tid */
};

/* NULL for a thread that is not fully named. */
static struct thread *note_thread(struct threads *threads, struct thread_ref ref)
{
    if (ref.pid < 0 || ref.tid < 0)
        return NULL;
    uint64_t key = (uint64_t)ref.pid << 32 | (uint32_t)ref.tid;
    struct thread *thread = map_get(&threads->all, key);
    if (!thread) {
        thread = arena_alloc(threads->arena, sizeof *thread);
        *thread = (struct thread){ref, .name = ref.tid ? NULL : "swapper"};
        map_put(&threads->all, key, thread);
    }
    return thread;
}

static void note_change(struct threads *threads, const struct perf_change *change)
{
    struct thread *thread = change->kernel ? NULL : note_thread(threads, change->thread);
    if (!thread)
        return;
    if (change->kind == CHANGE_NAME) {
        thread->name = change->name;
    } else if (change->kind == CHANGE_FORK) {
        const struct thread *parent = note_thread(threads, change->parent);
        /* A made-up fork may come after the thread's own name. */
        if (parent && parent->name && (change->ns || !thread->name))
            thread->name = parent->name;
    }
}

bool perf_add_threads(struct perf_data *perf, struct error *error)
{
    struct threads threads = {.arena = &perf->arena};
    vec_each (change, &perf->changes)
        note_change(&threads, change);
    map_each (entry, &perf->switches) {
        vec_each (record, (struct perf_switches *)entry->value) {
            note_thread(&threads, record->previous);
            note_thread(&threads, record->next);
        }
    }
    vec_each (aux, &perf->aux)
        note_thread(&threads, aux->origin.thread);
    map_each (entry, &threads.all) {
        const struct thread *thread = entry->value;
        recording_add_thread(perf->recording, thread->ref, thread->name);
    }
    map_free(&threads.all);
    recording_sort_threads(perf->recording);
    return perf->recording->threads.count <= MAX_THREADS ||
           fail(error, "has %zu threads; the limit is %d", perf->recording->threads.count,
                MAX_THREADS);
}

static struct thread_life *life_of(const struct perf_data *perf, struct thread_ref ref)
{
    const struct recording_thread *thread = recording_thread(perf->recording, ref);
    struct recording_thread *threads = perf->recording->threads.data;
    return thread ? &threads[thread - threads].life : NULL;
}

void perf_add_lives(struct perf_data *perf)
{
    vec_each (thread, &perf->recording->threads)
        thread->life =
            (struct thread_life){perf->recording->clock.mult && thread->ref.tid, UNKNOWN, UNKNOWN};
    map_each (entry, &perf->switches) {
        vec_each (record, (struct perf_switches *)entry->value) {
            struct thread_life *life = record->is_exit ? life_of(perf, record->previous) : NULL;
            uint64_t tsc = life ? perf_ticks(perf, record->ns) : 0;
            if (tsc && (life->exit_tsc == UNKNOWN || tsc > life->exit_tsc))
                life->exit_tsc = tsc;
        }
    }
    vec_each (change, &perf->changes) {
        struct thread_life *life =
            change->kind == CHANGE_FORK ? life_of(perf, change->thread) : NULL;
        uint64_t tsc = life ? perf_ticks(perf, change->ns) : 0; /* a made-up fork has no time */
        if (!tsc)
            continue;
        life->start_tsc = MIN_OF(life->start_tsc, tsc);
        if (tsc > life->exit_tsc) /* the ID is in use again */
            life->exit_tsc = UNKNOWN;
    }
}

struct thread_ref perf_thread(const struct perf_data *perf, int32_t tid)
{
    const struct thread_ref ref = {-1, MAX_OF(tid, -1)};
    const struct recording_thread *thread = recording_thread(perf->recording, ref);
    return thread ? thread->ref : ref;
}

static struct thread_ref completed(const struct perf_data *perf, struct thread_ref ref)
{
    return ref.pid < 0 && ref.tid >= 0 ? perf_thread(perf, ref.tid) : ref;
}

static int compare_times(const void *left, const void *right)
{
    const struct thread_switch *a = left, *b = right;
    return ORDER_OF(a->tsc, b->tsc);
}

static void attach_losses(const struct perf_data *perf, struct trace_buffer *buffer, bool timed)
{
    vec_each (loss, &perf->losses) {
        bool concerned = buffer->cpu >= 0
                             ? loss->cpu == buffer->cpu || loss->cpu < 0
                             : loss->thread.tid == buffer->owner.tid || loss->thread.tid < 0;
        if (concerned)
            vec_push(
                &buffer->switches,
                (struct thread_switch){timed ? perf_ticks(perf, loss->ns) : 0, {-1, -1}, true});
    }
    vec_sort(&buffer->switches, compare_times);
}

/* Merges the CPU's switches with the losses that the buffer has. */
static void attach_timed(const struct perf_data *perf, struct trace_buffer *buffer,
                         const struct perf_switches *list)
{
    __typeof__(buffer->switches) losses = buffer->switches;
    memset(&buffer->switches, 0, sizeof buffer->switches);
    size_t merged = 0;
    struct thread_ref current = {-1, -1};
    vec_reserve(&buffer->switches, list->count + losses.count);
    vec_each (record, list) {
        /* A thread that perf follows has no switch-out after its exit. */
        if (record->is_exit && (perf->system_wide || !is_same_thread(record->previous, current)))
            continue;
        struct thread_switch next = {perf_ticks(perf, record->ns), completed(perf, record->next),
                                     false};
        /* A time that is centuries out converts to 0. */
        if (buffer->switches.count)
            next.tsc = MAX_OF(next.tsc, vec_last(&buffer->switches)->tsc);
        if (!buffer->switches.count)
            buffer->owner =
                record->previous.tid < 0 ? next.next : completed(perf, record->previous);
        else if (is_same_thread(next.next, current)) /* both sides of a switch may report it */
            continue;
        for (; merged < losses.count && losses.data[merged].tsc <= next.tsc; merged++)
            vec_push(&buffer->switches, losses.data[merged]);
        vec_push(&buffer->switches, next);
        current = next.next;
    }
    for (; merged < losses.count; merged++)
        vec_push(&buffer->switches, losses.data[merged]);
    vec_free(&losses);
}

/* Without time, the trace has an owner only if one thread ran, and a space if one process did. */
static bool attach_timeless(const struct perf_data *perf, struct trace_buffer *buffer,
                            const struct perf_switches *list)
{
    struct thread_ref only = {-1, -1};
    bool one_thread = true, one_process = true;
    vec_each (record, list) {
        struct thread_ref next = completed(perf, record->next);
        if (next.tid < 0)
            continue;
        if (only.tid < 0)
            only = next;
        one_thread = one_thread && is_same_thread(next, only);
        one_process = one_process && next.pid == only.pid;
    }
    if (one_thread)
        buffer->owner = only;
    if (one_process && only.pid >= 0)
        buffer->space = only.pid;
    return one_thread;
}

bool perf_attach_switches(const struct perf_data *perf, struct trace_buffer *buffer, bool timed)
{
    attach_losses(perf, buffer, timed);
    const struct perf_switches *list = map_get(&perf->switches, (uint32_t)buffer->cpu);
    if (buffer->cpu < 0 || !list)
        return true;
    if (!timed)
        return attach_timeless(perf, buffer, list);
    attach_timed(perf, buffer, list);
    return true;
}
