#include "query/costs.h"

#include "query/scan.h"

struct moment {
    uint64_t index, ns;
};

struct tally {
    struct costs costs;
    bool timed;
    size_t frames;       /* on the stack now: a recursive function is counted once */
    struct moment since; /* when the first of them came */
};

struct accounts {
    struct scan scan;
    bool timed;
    struct map tallies;
    struct arena memory;
    vec(struct tally *) stack;
    struct moment now; /* up to which the innermost function has been charged */
};

static struct tally *tally_of(struct accounts *accounts, uint32_t function)
{
    struct tally *tally = map_get(&accounts->tallies, function);
    if (!tally) {
        tally = arena_alloc(&accounts->memory, sizeof *tally);
        map_put(&accounts->tallies, function, tally);
    }
    tally->timed |= accounts->timed;
    return tally;
}

static void advance(struct accounts *accounts)
{
    const struct scan *scan = &accounts->scan;
    uint64_t tsc = replay_tsc(scan->replay);
    struct moment now = {scan_index(scan), 0};
    if (accounts->timed)
        now.ns = store_ns(scan->store, tsc == UNKNOWN ? scan->span.thread->first_tsc : tsc);
    if (accounts->stack.count) {
        struct costs *costs = &(*vec_last(&accounts->stack))->costs;
        costs->self_instructions += now.index - accounts->now.index;
        costs->self_ns += now.ns - accounts->now.ns;
    }
    accounts->now = now;
}

static struct tally *push(struct accounts *accounts, uint32_t function)
{
    struct tally *tally = tally_of(accounts, function);
    if (!tally->frames++)
        tally->since = accounts->now;
    vec_push(&accounts->stack, tally);
    return tally;
}

static void pop(struct accounts *accounts)
{
    struct tally *tally = accounts->stack.data[--accounts->stack.count];
    if (!--tally->frames) {
        tally->costs.total_instructions += accounts->now.index - tally->since.index;
        tally->costs.total_ns += accounts->now.ns - tally->since.ns;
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

static void see_suspend(void *context)
{
    struct accounts *accounts = context;
    advance(accounts);
    while (accounts->stack.count)
        pop(accounts);
}

static void see_resume(void *context)
{
    struct accounts *accounts = context;
    advance(accounts);
    struct call_stack stack = scan_stack(&accounts->scan);
    for (const struct frame *frame = stack.frames; stack.depth--; frame++)
        push(accounts, frame->function)->costs.entries +=
            frame->entered && frame->entry_index == accounts->now.index;
}

static bool add_replayed(struct accounts *accounts, const struct span *span, struct error *error)
{
    struct replay_observer observer = {accounts, .enter = see_enter, .leave = see_leave,
                                       .suspend = see_suspend, .resume = see_resume};
    return scan_run(&accounts->scan, span, &observer, error);
}

/* One pass over the table serves all whole threads. */
static bool add_indexed(struct accounts *accounts, const bool *is_whole, struct error *error)
{
    struct store *store = accounts->scan.store;
    sqlite3_stmt *rows = database_query(
        &store->database, error,
        "SELECT function_id, thread_id, entries, self_instructions, total_instructions, "
        "ifnull(self_ns, 0), ifnull(total_ns, 0) FROM function_costs",
        "");
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0) {
        const struct thread_row *thread = store_thread(store, column_u64(rows, 1));
        if (!thread || !is_whole[thread->id])
            continue;
        accounts->timed = thread_has_ns(store, thread);
        struct costs *costs = &tally_of(accounts, column_id(rows, 0))->costs;
        costs->entries += column_u64(rows, 2);
        costs->self_instructions += column_u64(rows, 3);
        costs->total_instructions += column_u64(rows, 4);
        costs->self_ns += column_u64(rows, 5);
        costs->total_ns += column_u64(rows, 6);
    }
    return !step;
}

bool range_costs(struct store *store, const struct range *range, struct cost_list *list,
                 struct error *error)
{
    struct accounts accounts = {.scan.store = store};
    bool *is_whole = alloc_zeroed(store->threads.count + 1, sizeof *is_whole);
    bool ok = true, any_whole = false;
    vec_each (span, range) {
        accounts.timed = thread_has_ns(store, span->thread);
        if (span_is_whole(span))
            any_whole = is_whole[span->thread->id] = true;
        else
            ok = ok && add_replayed(&accounts, span, error);
    }
    ok = ok && (!any_whole || add_indexed(&accounts, is_whole, error));

    *list = (struct cost_list){0};
    map_each (entry, &accounts.tallies) {
        struct tally *tally = entry->value;
        if (!tally->timed)
            tally->costs.self_ns = tally->costs.total_ns = UNKNOWN;
        if (ok && (tally->costs.entries || tally->costs.total_instructions))
            vec_push(list, (struct function_costs){(uint32_t)entry->key, tally->costs});
    }
    free(is_whole);
    scan_release(&accounts.scan);
    map_free(&accounts.tallies);
    arena_free(&accounts.memory);
    vec_free(&accounts.stack);
    return ok;
}
