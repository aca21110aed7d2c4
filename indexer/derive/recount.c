#include "indexer/derive/recount.h"

#include "indexer/calls/summary.h"
#include "store/span.h"

/* A slice keeps its source's function IDs, and the summary has an item for each up to the last. */
enum { MAX_FUNCTION_ID = 1 << 25 };

/* A function in the current thread. */
struct account {
    struct usage *usage;
    size_t frames;
    uint64_t since_index, since_ns; /* when the first of them came */
};

struct recount {
    struct derivation *derivation;
    struct store *store;
    struct replay *replay;
    struct summary summary;
    struct function nobody; /* ranking tells each function's workers, and there are none */
    struct ranking unranked;
    struct frame_keys rows; /* by thread and entry */
    size_t rows_counted;

    const struct thread_row *thread;
    uint64_t ordinal;
    struct map accounts;
    vec(struct account *) stack;
    uint64_t index, ns; /* up to which the innermost function is charged */
    uint64_t timed_ns;  /* the time that has counted */
};

static struct account *account_of(struct recount *recount, uint32_t function)
{
    struct account *account = map_get(&recount->accounts, function);
    if (!account) {
        account = alloc_zeroed(1, sizeof *account);
        account->usage = summary_usage(&recount->summary, recount->thread->id, function);
        account->usage->changed = true;
        map_put(&recount->accounts, function, account);
    }
    return account;
}

/* Time counts from the first instruction on, and not in gaps. */
static void catch_up(struct recount *recount, uint64_t index, uint64_t tsc)
{
    uint64_t ns = tsc == UNKNOWN
                      ? 0
                      : clock_ns(&recount->store->clock, tsc) - replay_lost_ns(recount->replay);
    uint64_t passed = recount->ns && index > recount->thread->first_index ? ns - recount->ns : 0;
    if (recount->stack.count) {
        struct usage *usage = (*vec_last(&recount->stack))->usage;
        usage->costs.self_instructions += index - recount->index;
        usage->costs.self_ns += passed;
        if (index > recount->index)
            summary_touch(&recount->summary, usage, recount->ordinal);
    }
    recount->index = index;
    recount->ns = ns;
    recount->timed_ns += passed;
}

static void catch_up_with_replay(struct recount *recount)
{
    catch_up(recount, replay_index(recount->replay), replay_tsc(recount->replay));
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    struct recount *recount = context;
    if (index == recount->thread->first_index || !recount->ns)
        catch_up(recount, index, tsc);
}

static void open_frame(struct recount *recount, uint32_t function)
{
    struct account *account = account_of(recount, function);
    vec_push(&recount->stack, account);
    if (account->frames++)
        return;
    account->since_index = recount->index;
    account->since_ns = recount->timed_ns;
}

static void close_frames(struct recount *recount, size_t depth)
{
    catch_up_with_replay(recount);
    for (; recount->stack.count > depth; recount->stack.count--) {
        struct account *account = *vec_last(&recount->stack);
        if (--account->frames)
            continue;
        account->usage->costs.total_instructions += recount->index - account->since_index;
        account->usage->costs.total_ns += recount->timed_ns - account->since_ns;
    }
}

/* Calls come in the order of their ends, or from the frames table. */
static void count_call(struct recount *recount, const struct call *call)
{
    if (!call->entered ||
        call->index - recount->thread->first_index >= recount->thread->instructions)
        return;
    struct usage *usage = account_of(recount, call->function)->usage;
    summary_touch(&recount->summary, usage, recount->ordinal);
    struct stretch_row *stretch = &usage->stretch;
    usage_add_entries(usage, 1, call->index, MAX_OF(stretch->last_index, call->index));
    stretch->first_index = MIN_OF(stretch->first_index, call->index);
    summary_end_call(&recount->summary, usage, call, stretch->stretch);
}

static void see_enter(void *context, const struct frame *frame)
{
    catch_up_with_replay(context);
    open_frame(context, frame->function);
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    (void)frame;
    struct recount *recount = context;
    close_frames(recount, recount->stack.count - 1);
    if (call)
        count_call(recount, call);
}

static void see_suspend(void *context)
{
    close_frames(context, 0);
}

static void see_resume(void *context)
{
    struct recount *recount = context;
    struct call_stack stack = replay_stack(recount->replay);
    for (size_t i = 0; i < stack.depth; i++)
        open_frame(recount, stack.frames[i].function);
}

/* The thread's rows that are entered before `end`. */
static bool count_rows(struct recount *recount, uint64_t end)
{
    for (; recount->rows_counted < recount->rows.count; recount->rows_counted++) {
        const struct frame_key *key = &recount->rows.data[recount->rows_counted];
        struct call call;
        if (key->thread != recount->thread->id || key->index >= end)
            break;
        if (!store_frame_call(recount->store, key->id, &call, recount->derivation->error))
            return false;
        count_call(recount, &call);
    }
    return true;
}

static bool recount_chunk(struct recount *recount, const struct chunk_row *chunk)
{
    struct error *error = recount->derivation->error;
    struct replay_observer observer = {
        recount,
        .enter = see_enter,
        .leave = see_leave,
        .suspend = see_suspend,
        .resume = see_resume,
        .time = see_time,
    };
    recount->ordinal = chunk->ordinal;
    if (!count_rows(recount, chunk->first_index + 1) || !replay_load(recount->replay, chunk, error))
        return false;
    see_resume(recount);
    catch_up_with_replay(recount);
    if (!replay_run(recount->replay, UNKNOWN, &observer, error))
        return false;
    close_frames(recount, 0);
    return count_rows(recount, chunk->first_index + chunk->instructions) &&
           derivation_advance(recount->derivation, 0);
}

static bool recount_thread(struct recount *recount, const struct thread_row *thread)
{
    recount->thread = thread;
    recount->index = thread->first_index;
    recount->ns = 0;
    struct chunk_row chunk;
    int found;
    for (uint64_t ordinal = 0; (found = store_chunk(recount->store, thread->id, ordinal, &chunk,
                                                    recount->derivation->error)) > 0;
         ordinal++)
        if (!recount_chunk(recount, &chunk))
            break;
    bool ok = !found && count_rows(recount, UNKNOWN);
    map_free_all(&recount->accounts);
    return ok;
}

static bool list_functions(struct recount *recount)
{
    struct database *database = &recount->store->database;
    struct error *error = recount->derivation->error;
    struct summary *summary = &recount->summary;
    sqlite3_stmt *rows =
        database_query(database, error, "SELECT id FROM function_names ORDER BY id", "");
    int step;
    while ((step = database_step(database, rows, error)) > 0) {
        if (column_u64(rows, 0) - 1 >= MAX_FUNCTION_ID)
            return fail(error, "%s has more than %d functions",
                        recount->derivation->source->database.path, MAX_FUNCTION_ID);
        while (summary->functions.count < column_u64(rows, 0))
            vec_push(&summary->functions,
                     (struct known_function){&recount->nobody, &recount->unranked});
        vec_last(&summary->functions)->ranking =
            arena_alloc(&summary->arena, sizeof(struct ranking));
    }
    return !step;
}

bool write_summaries(struct derivation *derivation)
{
    struct error *error = derivation->error;
    struct store *store = store_borrow(derivation->writer->database.connection, "main", error);
    if (!store)
        return false;
    struct recount recount = {
        derivation, store, replay_create(store),
        .summary = {.writer = derivation->writer, .unmatched_returns = UNKNOWN}};
    bool ok = store_list_frames(store, (struct frame_filter){0}, &recount.rows, error) &&
              list_functions(&recount);
    frame_keys_sort(&recount.rows);
    vec_each (thread, &store->threads)
        ok = ok && recount_thread(&recount, thread);
    if (ok)
        summary_write(&recount.summary);
    summary_release(&recount.summary);
    vec_free(&recount.stack);
    vec_free(&recount.rows);
    replay_destroy(recount.replay);
    store_close(store);
    return ok;
}
