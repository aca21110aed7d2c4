#include "query/calls.h"

#include "query/sweep.h"

struct call_reader {
    struct sweep sweep;
    struct replay *replay;
    struct function_set functions;
    bool filtered; /* the replay reports other functions too */

    const struct span *span;
    struct buffer *gathered;
    struct call_list outer;

    const struct call *replayed; /* the sweep's next, if it is not yet handed out */
    struct call_list rows;
    size_t rows_taken;
};

/* Of calls that start together, the outer one comes first. */
static int compare_entries(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    if (a->thread != b->thread)
        return a->ns != b->ns ? ORDER_OF(a->ns, b->ns) : ORDER_OF(a->thread, b->thread);
    return a->index != b->index ? ORDER_OF(a->index, b->index)
                                : ORDER_OF(b->end_index, a->end_index);
}

static int compare_rows(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    return a->ns != b->ns ? ORDER_OF(a->ns, b->ns) : compare_entries(a, b);
}

bool call_of_row(struct store *store, uint64_t id, struct call *call, struct error *error)
{
    struct frame_row row, parent = {0};
    if (!store_frame(store, id, &row, error) ||
        (row.parent && !store_frame(store, row.parent, &parent, error)))
        return false;
    *call = row.call;
    call->caller = parent.frame.function;
    return true;
}

/* `rows` gives each frame's ID, thread and first index. */
static bool add_rows(struct store *store, sqlite3_stmt *rows, const struct span *const *spans,
                     struct call_list *calls, struct error *error)
{
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0) {
        const struct thread_row *thread = store_thread(store, column_u64(rows, 1));
        const struct span *span = thread ? spans[thread->id] : NULL;
        if (span && span_has(span, column_u64(rows, 2)) &&
            !call_of_row(store, column_u64(rows, 0), vec_add(calls), error)) {
            sqlite3_reset(rows);
            return false;
        }
    }
    return !step;
}

#define SELECT_FRAMES "SELECT id, thread_id, first_index FROM frames WHERE "

bool calls_with_rows(struct store *store, const struct range *range,
                     const struct function_set *functions, struct call_list *calls,
                     struct error *error)
{
    const struct span **spans = alloc_zeroed(store->threads.count + 1, sizeof *spans);
    uint64_t first = INT64_MAX, end = 0;
    vec_each (span, range) {
        spans[span->thread->id] = span;
        first = MIN_OF(first, span->first);
        end = MAX_OF(end, span->end);
    }
    struct database *database = &store->database;
    bool ok = true;
    for (size_t i = 0; ok && i < (functions ? functions->count : 1); i++) {
        sqlite3_stmt *rows;
        if (!functions)
            rows = database_query(database, error, SELECT_FRAMES "first_index BETWEEN ? AND ?",
                                  "uu", first, end);
        else if (range->count == 1)
            rows = database_query(
                database, error,
                SELECT_FRAMES "function_id = ? AND thread_id = ? AND first_index BETWEEN ? AND ?",
                "dduu", functions->data[i], range->data->thread->id, first, end);
        else
            rows = database_query(database, error, SELECT_FRAMES "function_id = ?", "d",
                                  functions->data[i]);
        ok = add_rows(store, rows, spans, calls, error);
    }
    free(spans);
    return ok;
}

static void keep_call(void *context, const struct frame *frame, const struct call *call)
{
    struct call_reader *reader = context;
    if (call && span_has(reader->span, call->index) &&
        (!reader->filtered || function_set_has(&reader->functions, frame->function)))
        buffer_append(reader->gathered, call, sizeof *call);
}

static bool is_ordered(const struct call *calls, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (compare_entries(&calls[i - 1], &calls[i]) > 0)
            return false;
    return true;
}

/* Calls come in order of leaving. On one stack they nest, and a single pass from the last puts each
 * before those inside it. Only a switch of stacks leaves a need to sort. */
static void order_by_entry(struct call *calls, size_t count, struct call_list *outer)
{
    if (is_ordered(calls, count))
        return;
    size_t placed = count;
    for (size_t i = count; i--;) {
        struct call call = calls[i];
        while (outer->count && vec_last(outer)->index > call.index)
            calls[--placed] = outer->data[--outer->count];
        vec_push(outer, call);
    }
    while (outer->count)
        calls[--placed] = outer->data[--outer->count];
    if (!is_ordered(calls, count))
        qsort(calls, count, sizeof *calls, compare_entries);
}

static bool gather_calls(void *context, const struct span *span, const struct chunk_row *chunk,
                         struct buffer *items, struct error *error)
{
    struct call_reader *reader = context;
    reader->span = span;
    reader->gathered = items;
    struct replay_observer observer = {reader, .leave = keep_call};
    if (reader->functions.count == 1)
        observer.only_function = reader->functions.data[0];
    if (!replay_load(reader->replay, chunk, error) ||
        !replay_run(reader->replay, UNKNOWN, &observer, error))
        return false;

    order_by_entry((void *)items->data, items->count / sizeof(struct call), &reader->outer);
    return true;
}

static uint64_t time_of_call(void *context, const void *item)
{
    (void)context;
    return ((const struct call *)item)->ns;
}

struct call_reader *calls_open(struct store *store, const struct range *range,
                               const struct function_set *functions, struct error *error)
{
    struct call_reader *reader = alloc_zeroed(1, sizeof *reader);
    reader->sweep = (struct sweep){
        .store = store,
        .source = {reader, sizeof(struct call), gather_calls, time_of_call, .ns_only = true}};
    reader->replay = replay_create(store);
    for (size_t i = 0; functions && i < functions->count; i++)
        vec_push(&reader->functions, functions->data[i]);
    reader->filtered = reader->functions.count > 1;

    if (!calls_with_rows(store, range, functions, &reader->rows, error) ||
        !sweep_add_range(&reader->sweep, range, functions ? CHUNKS_ENTERING : CHUNKS_ALL, functions,
                         error)) {
        calls_close(reader);
        return NULL;
    }
    vec_sort(&reader->rows, compare_rows);
    return reader;
}

bool calls_next(struct call_reader *reader, const struct call **call, struct error *error)
{
    const void *replayed = reader->replayed;
    if (!replayed && !sweep_next(&reader->sweep, &replayed, error))
        return false;
    const struct call *row =
        reader->rows_taken < reader->rows.count ? &reader->rows.data[reader->rows_taken] : NULL;
    bool row_first = row && (!replayed || compare_entries(row, replayed) <= 0);
    reader->rows_taken += row_first;
    reader->replayed = row_first ? replayed : NULL;
    *call = row_first ? row : replayed;
    return true;
}

void calls_close(struct call_reader *reader)
{
    if (!reader)
        return;
    sweep_release(&reader->sweep);
    replay_destroy(reader->replay);
    vec_free(&reader->functions);
    vec_free(&reader->rows);
    vec_free(&reader->outer);
    free(reader);
}
