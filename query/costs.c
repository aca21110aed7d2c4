#include "query/costs.h"

#include "query/engine/parallel_scan.h"
#include "query/gaps.h"
#include "query/thread_state.h"
#include "store/summaries.h"

/* The instructions and the time that have counted. */
struct meter {
    uint64_t index, ns;
};

struct tally {
    struct costs costs;
    bool timed;
    size_t frames;      /* on the stack now: a recursive function is counted once */
    struct meter since; /* when the first of them came */
};

struct accounts {
    struct map tallies;
    struct arena memory;

    struct scan *scan;
    bool timed;
    bool waits;              /* only time counts, not the span's one instruction */
    uint64_t from_ns, to_ns; /* the window */
    uint64_t closing_ns;     /* the span's last stack stays at least until then */
    uint64_t ns, lost_ns;    /* of the replay, when it was last looked at */
    vec(struct tally *) stack;
    struct meter now; /* up to which the innermost function has been charged */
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
    struct call_stack stack = scan_stack(accounts->scan);
    for (const struct frame *frame = stack.frames; stack.depth--; frame++)
        push(accounts, frame->function)->costs.entries +=
            frame->entered && frame->entry_index == accounts->now.index && !accounts->waits;
}

/* A step of time then lies in a gap or outside one, as the window's edges need. */
static void see_event(void *context, const struct event *event)
{
    (void)event;
    struct accounts *accounts = context;
    if (accounts->stack.count)
        advance(accounts);
}

static bool add_replayed(struct accounts *accounts, struct scan *scan, const struct span *span,
                         struct error *error)
{
    struct replay_observer observer = {accounts,  .event = see_event, see_enter,
                                       see_leave, see_suspend,        see_resume};
    accounts->scan = scan;
    accounts->timed = thread_has_ns(scan->store, span->thread);
    accounts->from_ns = span->from_tsc == UNKNOWN ? 0 : store_ns(scan->store, span->from_tsc);
    accounts->to_ns = store_ns(scan->store, span->to_tsc);
    return scan_run(scan, span, &observer, error);
}

static bool scan_part(const void *context, void *part, struct scan *scan, const struct span *span,
                      struct error *error)
{
    (void)context;
    return add_replayed(part, scan, span, error);
}

static void add_costs(struct accounts *accounts, uint32_t function, const struct costs *more,
                      bool timed)
{
    accounts->timed = timed;
    struct costs *costs = &tally_of(accounts, function)->costs;
    costs->entries += more->entries;
    costs->self_instructions += more->self_instructions;
    costs->total_instructions += more->total_instructions;
    costs->self_ns += more->self_ns;
    costs->total_ns += more->total_ns;
}

static void release_accounts(struct accounts *accounts)
{
    map_free(&accounts->tallies);
    arena_free(&accounts->memory);
    vec_free(&accounts->stack);
}

static void merge_part(void *accounts, void *part)
{
    map_each (entry, &((struct accounts *)part)->tallies) {
        const struct tally *tally = entry->value;
        add_costs(accounts, (uint32_t)entry->key, &tally->costs, tally->timed);
    }
    release_accounts(part);
}

/* The part of the window from `from_tsc` on that passes after the instruction before `index`. */
static bool add_wait(struct accounts *accounts, struct scan *scan, const struct span *window,
                     uint64_t index, uint64_t from_tsc, struct error *error)
{
    struct span last = {window->thread, index - 1, index, from_tsc, window->to_tsc};
    accounts->waits = true;
    return add_replayed(accounts, scan, &last, error);
}

/* A window also holds time before its first instruction, and after a thread's last event. */
static bool add_waits(struct accounts *accounts, struct cursor *cursor, const struct span *span,
                      uint64_t trace_end, struct error *error)
{
    const struct thread_row *thread = span->thread;
    struct store *store = cursor->scan.store;
    if (!thread_has_ns(store, thread) || (span->from_tsc == UNKNOWN && span->to_tsc == UNKNOWN))
        return true;
    accounts->closing_ns = 0;
    if (span->from_tsc != UNKNOWN && span->first > thread->first_index &&
        !add_wait(accounts, &cursor->scan, span, span->first, span->from_tsc, error))
        return false;

    uint64_t first = span->from_tsc == UNKNOWN ? 0 : span->from_tsc;
    first = MAX_OF(first, thread->last_tsc);
    uint64_t last = MIN_OF(MIN_OF(span->to_tsc, trace_end), thread->life.exit_tsc);
    if (!thread->life.recorded || span->end < thread_end(thread) || first >= last)
        return true;
    struct thread_state state;
    struct instant moment = {.kind = INSTANT_TIME, .first_tsc = first + 1, .last_tsc = first};
    accounts->closing_ns = store_ns(store, last);
    return thread_state_at(cursor, thread, &moment, &state, error) &&
           ((state.activity != THREAD_IN_KERNEL && state.activity != THREAD_SWITCHED_OUT) ||
            add_wait(accounts, &cursor->scan, span, span->end, first, error));
}

struct indexed {
    struct accounts *accounts;
    struct store *store;
    bool *is_wanted; /* by thread */
};

static void add_indexed(void *context, const struct thread_row *thread, uint32_t function,
                        const struct costs *costs)
{
    struct indexed *indexed = context;
    if (indexed->is_wanted[thread->id])
        add_costs(indexed->accounts, function, costs, thread_has_ns(indexed->store, thread));
}

/* Takes whole threads from the index, in one pass over it, and replays the other spans. */
static bool add_spans(struct accounts *accounts, struct store *store, const struct range *indexed,
                      const struct range *replayed, struct error *error)
{
    struct indexed wanted = {accounts, store, alloc_zeroed(store->threads.count + 1, sizeof(bool))};
    vec_each (span, indexed)
        wanted.is_wanted[span->thread->id] = true;
    struct parallel_scan question = {accounts, sizeof *accounts, scan_part, merge_part};
    bool ok = parallel_scan_run(store, replayed, &question, error) &&
              (!indexed->count || store_each_cost(store, add_indexed, &wanted, error));
    free(wanted.is_wanted);
    return ok;
}

/* Releases the accounts. */
static bool list_costs(struct accounts *accounts, bool ok, struct cost_list *list)
{
    *list = (struct cost_list){0};
    map_each (entry, &accounts->tallies) {
        struct tally *tally = entry->value;
        struct costs *costs = &tally->costs;
        bool costs_anything = costs->entries || costs->total_instructions || costs->total_ns;
        if (!tally->timed)
            costs->self_ns = costs->total_ns = UNKNOWN;
        if (ok && costs_anything)
            vec_push(list, (struct function_costs){(uint32_t)entry->key, *costs});
    }
    release_accounts(accounts);
    return ok;
}

static bool index_answers(struct store *store, const struct span *span, bool *answers,
                          struct error *error)
{
    const struct thread_row *thread = span->thread;
    struct gap_summary gaps = {0};
    *answers = span_is_whole(span) && (span->to_tsc == UNKNOWN || span->to_tsc >= thread->last_tsc);
    if (*answers && store_costs_include_gaps(store) && thread_has_ns(store, thread) &&
        !range_gap_summary(store, &(struct range){(struct span *)span, 1, 1}, &gaps, error))
        return false;
    *answers &= !gaps.count;
    return true;
}

bool range_costs(struct store *store, const struct range *range, struct cost_list *list,
                 struct error *error)
{
    struct accounts accounts = {0};
    struct range indexed = {0}, replayed = {0};
    struct cursor cursor = {.scan.store = store};
    uint64_t trace_end = store_last_tsc(store);
    bool ok = true;
    vec_each (span, range) {
        bool is_indexed = false;
        ok = ok && index_answers(store, span, &is_indexed, error) &&
             add_waits(&accounts, &cursor, span, trace_end, error);
        struct range *source = is_indexed ? &indexed : &replayed;
        vec_push(source, *span);
    }
    cursor_release(&cursor);
    ok = ok && add_spans(&accounts, store, &indexed, &replayed, error);
    vec_free(&indexed);
    vec_free(&replayed);
    return list_costs(&accounts, ok, list);
}

bool thread_costs_by_replay(struct store *store, const struct thread_row *thread,
                            struct cost_list *list, struct error *error)
{
    struct accounts accounts = {0};
    struct span span = span_of(thread, 0, UNKNOWN);
    bool ok = add_spans(&accounts, store, &(struct range){0}, &(struct range){&span, 1, 1}, error);
    return list_costs(&accounts, ok, list);
}
