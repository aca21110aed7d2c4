#include "query/analysis/wakers.h"

#include <inttypes.h>

#include "query/analysis/costs.h"
#include "query/engine/find.h"
#include "query/engine/text.h"

enum { INNER_FRAMES = 6, MOST_CALLS_SEEN = 2000, MOST_NAMES = 14 };

/* Parts of the names of functions that wait, and of those that can end that wait. */
static const struct wait_kind {
    const char *waiters[MOST_NAMES], *wakers[MOST_NAMES];
} kinds[] = {
    {{"nanosleep", "usleep", "sched_yield"}, {NULL}},
    /* A thread that leaves its CPU while it wakes another was preempted. */
    {{"mutex_unlock", "rwlock_unlock", "lock_wake", "futex_wake", "futexwakeup", "cond_signal",
      "cond_broadcast", "sem_post"},
     {NULL}},
    {{"pthread_join", "pthread_clockjoin"}, {"start_thread", "pthread_exit"}},
    {{"cond_wait", "cond_timedwait", "cond_clockwait"}, {"cond_signal", "cond_broadcast"}},
    {{"sem_wait", "sem_timedwait", "sem_clockwait"}, {"sem_post"}},
    {{"barrier_wait"}, {"barrier_wait"}},
    {{"lock"}, {"unlock", "lock_wake", "futex_wake", "futexwakeup"}},
    {{"futex", "park"}, {"wake", "unlock", "notify", "unpark"}},
    {{"read", "recv", "poll", "select", "accept"},
     {"write", "send", "connect", "close", "shutdown"}},
    {{"write", "send"}, {"read", "recv", "close"}},
};

/* For a wait of no known kind. */
static const char *const any_waker[MOST_NAMES] = {"wake",           "unlock",   "cond_signal",
                                                  "cond_broadcast", "sem_post", "notify",
                                                  "write",          "send",     "kill"};

static bool has_part(const char *name, const char *const *parts)
{
    for (; name && *parts; parts++)
        for (const char *at = name; (at = strstr(at, *parts)); at++)
            /* "thread" holds "read", and "clock" holds "lock". */
            if (at == name || !strchr("hcb", at[-1]))
                return true;
    return false;
}

/* 1 + the depth of the outermost inner frame with such a name, in the innermost one's binary. */
static size_t find_frame(const struct shown_stack *stack, const char *const *parts)
{
    size_t found = 0;
    const struct shown_frame *frames = stack->frames.data;
    for (size_t i = 0; i < MIN_OF(stack->frames.count, INNER_FRAMES) &&
                       frames[i].function.module == frames->function.module;
         i++)
        found = has_part(frames[i].function.name, parts) ? i + 1 : found;
    return found;
}

struct search {
    struct cursor cursor;
    struct shown_stack stack;
    struct wait_story *story;
    struct range others;
    const char *const *wakers; /* NULL if the thread was preempted */
};

static bool find_switches(struct search *search, const struct thread_row *thread, uint64_t index,
                          struct error *error)
{
    size_t count;
    if (!cursor_seek(&search->cursor, thread, index, false, error))
        return false;
    const struct event *events = cursor_events(&search->cursor, &count);
    struct wait_story *story = search->story;
    for (size_t i = 0; i < count; i++) {
        uint64_t ns = store_ns(search->cursor.scan.store, events[i].tsc);
        if (events[i].kind == EVENT_SWITCH_OUT)
            story->from_ns = MIN_OF(story->from_ns, ns);
        if (events[i].kind == EVENT_SWITCH_IN && story->from_ns != UNKNOWN)
            story->to_ns = ns;
    }
    return true;
}

/* Sets *since to when it asked to wait: a wake-up can come before it has left its CPU. */
static bool read_wait(struct search *search, const struct thread_row *thread, uint64_t index,
                      uint64_t *since, struct error *error)
{
    const struct traced_instruction *last;
    if (!cursor_seek(&search->cursor, thread, index, false, error) ||
        !(last = cursor_instruction(&search->cursor, error)) ||
        !stack_show(&search->cursor, &search->stack, error))
        return false;
    bool asked =
        last->class == CLASS_FAR_CALL || last->execution.at.block->role == ROLE_TASK_SWITCH;
    *since = store_ns(search->cursor.scan.store, last->execution.tsc);
    search->wakers = asked ? any_waker : NULL;
    for (size_t i = COUNT_OF(kinds); asked && i--;)
        search->wakers =
            find_frame(&search->stack, kinds[i].waiters) ? kinds[i].wakers : search->wakers;
    return find_switches(search, thread, index + 1, error) &&
           (search->story->to_ns != UNKNOWN || find_switches(search, thread, index, error));
}

static bool list_others(struct store *store, const struct thread_row *thread, uint64_t from_ns,
                        uint64_t to_ns, struct range *others, struct error *error)
{
    char *from = text_format("%" PRIu64 "ns", from_ns), *to = text_format("%" PRIu64 "ns", to_ns);
    bool ok = range_resolve(store, (struct range_text){NULL, from, to}, others, error);
    alloc_free(from);
    alloc_free(to);
    size_t kept = 0;
    vec_each (span, others)
        if (span->thread != thread && span->first < span->end)
            others->data[kept++] = *span;
    others->count = kept;
    return ok;
}

static bool find_runners(struct store *store, struct range *others, struct wait_story *story,
                         struct error *error)
{
    vec_sort(others, compare_spans_by_length);
    story->other_threads = others->count;
    for (; story->runner_count < MIN_OF(others->count, MOST_RUNNERS); story->runner_count++) {
        struct span *span = &others->data[story->runner_count];
        struct runner *runner = &story->runners[story->runner_count];
        struct cost_list costs = {0};
        bool ok = range_costs(store, &(struct range){span, 1, 1}, &costs, error);
        cost_list_sort(&costs);
        *runner = (struct runner){span->thread, span->end - span->first, 0};
        uint64_t most = 0;
        vec_each (item, &costs) {
            runner->function =
                item->costs.self_instructions > most ? item->function : runner->function;
            most = MAX_OF(most, item->costs.self_instructions);
        }
        vec_free(&costs);
        if (!ok)
            return false;
    }
    return true;
}

static bool check_call(struct search *search, const struct hit *hit, struct error *error)
{
    if (!cursor_seek(&search->cursor, hit->thread, hit->index, true, error) ||
        !stack_show(&search->cursor, &search->stack, error))
        return false;
    size_t found = find_frame(&search->stack, search->wakers);
    struct wait_story *story = search->story;
    if (found) {
        story->waker = hit->thread;
        story->waker_index = hit->index;
        story->waker_ns = store_ns(search->cursor.scan.store, hit->execution.tsc);
        story->waking = search->stack.frames.data[found - 1];
    }
    if (found && found < search->stack.frames.count)
        story->waking_caller = search->stack.frames.data[found];
    return true;
}

static bool find_waker(struct search *search, struct error *error)
{
    struct store *store = search->cursor.scan.store;
    struct target system_calls;
    struct finder finder = {0};
    bool ok = target_filtered(store, &(struct code_filter){.class = class_name(CLASS_FAR_CALL)},
                              NULL, &system_calls, error) &&
              find_open(&finder, store, &system_calls, &search->others, true, error);
    const struct hit *hit;
    for (size_t seen = 0; ok && !search->story->waker && seen < MOST_CALLS_SEEN &&
                          (ok = find_next(&finder, &hit, error)) && hit;
         seen++)
        ok = check_call(search, hit, error);
    find_close(&finder);
    target_release(&system_calls);
    return ok;
}

bool wait_story_read(struct store *store, const struct thread_row *thread, uint64_t index,
                     struct wait_story *story, struct error *error)
{
    *story = (struct wait_story){.from_ns = UNKNOWN, .to_ns = UNKNOWN};
    struct search search = {{.scan.store = store, .with_stacks = true}, .story = story};
    uint64_t since;
    bool ok = read_wait(&search, thread, index, &since, error);
    if (story->to_ns == UNKNOWN)
        story->from_ns = UNKNOWN;
    else
        ok = ok &&
             list_others(store, thread, MIN_OF(since, story->from_ns), story->to_ns, &search.others,
                         error) &&
             (!search.wakers || !*search.wakers || find_waker(&search, error)) &&
             find_runners(store, &search.others, story, error);
    cursor_release(&search.cursor);
    shown_stack_release(&search.stack);
    vec_free(&search.others);
    return ok;
}
