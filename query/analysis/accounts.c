#include "query/analysis/accounts.h"

struct account {
    struct costs costs;
    bool timed, lacks_waits;
    size_t frames;      /* on the stack now: a recursive function is counted once */
    struct meter since; /* when the first of them came */
};

static struct account *account_of(struct accounts *accounts, uint32_t function)
{
    struct account *account = map_get(&accounts->by_function, function);
    if (!account) {
        account = arena_alloc(&accounts->memory, sizeof *account);
        map_put(&accounts->by_function, function, account);
    }
    account->timed |= accounts->timed;
    return account;
}

static uint64_t time_passed(struct accounts *accounts)
{
    const struct scan *scan = accounts->scan;
    uint64_t tsc = replay_tsc(scan->replay), lost_ns = replay_lost_ns(scan->replay);
    uint64_t ns = store_ns(scan->store, tsc == UNKNOWN ? scan->span.thread->first_tsc : tsc);
    if (scan->phase == SCAN_AFTER)
        ns = MAX_OF(ns, accounts->closing_ns);
    uint64_t first = MAX_OF(accounts->ns, accounts->from_ns), last = MIN_OF(ns, accounts->to_ns);
    uint64_t traced = ns - accounts->ns - (lost_ns - accounts->lost_ns);
    accounts->ns = ns;
    accounts->lost_ns = lost_ns;
    return first < last ? MIN_OF(last - first, traced) : 0;
}

static void advance(struct accounts *accounts)
{
    struct meter now = {accounts->waits ? 0 : scan_index(accounts->scan),
                        accounts->now.ns + (accounts->timed ? time_passed(accounts) : 0)};
    if (accounts->stack.count) {
        struct costs *costs = &(*vec_last(&accounts->stack))->costs;
        costs->self_instructions += now.index - accounts->now.index;
        costs->self_ns += now.ns - accounts->now.ns;
    }
    accounts->now = now;
}

static struct account *push(struct accounts *accounts, uint32_t function)
{
    struct account *account = account_of(accounts, function);
    if (!account->frames++)
        account->since = accounts->now;
    vec_push(&accounts->stack, account);
    return account;
}

static void pop(struct accounts *accounts)
{
    struct account *account = accounts->stack.data[--accounts->stack.count];
    if (!--account->frames) {
        account->costs.total_instructions += accounts->now.index - account->since.index;
        account->costs.total_ns += accounts->now.ns - account->since.ns;
    }
}

static void see_enter(void *context, const struct frame *frame)
{
    advance(context);
    push(context, frame->function)->costs.entries += frame->entered;
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    (void)frame, (void)call;
    struct accounts *accounts = context;
    advance(accounts);
    if (accounts->stack.count)
        pop(accounts);
}

static void see_wait(void *context, const struct wait *wait)
{
    struct accounts *accounts = context;
    if (accounts->stack.count)
        waits_add(&(*vec_last(&accounts->stack))->costs.waits,
                  wait_within(wait, accounts->from_ns, accounts->to_ns));
}

static void see_suspend(void *context)
{
    struct accounts *accounts = context;
    struct wait wait;
    if (accounts->scan->phase == SCAN_AFTER &&
        replay_wait_until(accounts->scan->replay, accounts->closing_ns, &wait))
        see_wait(accounts, &wait);
    advance(accounts);
    while (accounts->stack.count)
        pop(accounts);
}

static void see_resume(void *context)
{
    struct accounts *accounts = context;
    advance(accounts);
    struct call_stack stack = scan_stack(accounts->scan);
    for (const struct frame *frame = stack.frames; stack.depth--; frame++)
        push(accounts, frame->function)->costs.entries +=
            frame->entered && frame->entry_index == accounts->now.index && !accounts->waits &&
            !accounts->continues;
    accounts->continues = false;
}

/* A step of time then lies in a gap or outside one, as the window's edges need. */
static void see_event(void *context, const struct event *event)
{
    (void)event;
    struct accounts *accounts = context;
    if (accounts->stack.count)
        advance(accounts);
}

struct replay_observer accounts_observer(struct accounts *accounts, struct scan *scan,
                                         const struct span *span)
{
    accounts->scan = scan;
    accounts->timed = thread_has_ns(scan->store, span->thread);
    accounts->from_ns = span->from_tsc == UNKNOWN ? 0 : store_ns(scan->store, span->from_tsc);
    accounts->to_ns = store_ns(scan->store, span->to_tsc);
    return (struct replay_observer){accounts,    .event = see_event, see_enter,       see_leave,
                                    see_suspend, see_resume,         .wait = see_wait};
}

void accounts_add(struct accounts *accounts, uint32_t function, const struct costs *costs,
                  bool timed, int factor)
{
    accounts->timed = timed;
    struct costs more = *costs;
    if (!timed)
        more.self_ns = more.total_ns = 0;
    struct account *account = account_of(accounts, function);
    if (more.waits.kernel_ns == UNKNOWN) {
        account->lacks_waits |= timed;
        more.waits = (struct waits){0};
    }
    costs_add(&account->costs, &more, factor);
}

static void release(struct accounts *accounts)
{
    map_free(&accounts->by_function);
    arena_free(&accounts->memory);
    vec_free(&accounts->stack);
}

void accounts_merge(struct accounts *accounts, struct accounts *part)
{
    map_each (entry, &part->by_function) {
        const struct account *account = entry->value;
        accounts_add(accounts, (uint32_t)entry->key, &account->costs, account->timed, 1);
    }
    release(part);
}

struct cost_list accounts_close(struct accounts *accounts)
{
    struct cost_list list = {0};
    map_each (entry, &accounts->by_function) {
        const struct account *account = entry->value;
        struct costs costs = account->costs;
        if (!costs.entries && !costs.total_instructions && !costs.total_ns)
            continue;
        if (!account->timed)
            costs.self_ns = costs.total_ns = UNKNOWN;
        if (!account->timed || account->lacks_waits)
            costs.waits = UNKNOWN_WAITS;
        vec_push(&list, (struct function_costs){(uint32_t)entry->key, costs});
    }
    release(accounts);
    return list;
}
