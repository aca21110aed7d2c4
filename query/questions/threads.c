#include "query/engine/lookup.h"
#include "query/engine/question.h"
#include "query/engine/thread_state.h"

static const struct column columns[] = {
    {"thread", COLUMN_TEXT, IN_ALL},
    {"id", COLUMN_INTEGER, IN_DATA},
    {"pid", COLUMN_INTEGER, IN_ALL},
    {"tid", COLUMN_INTEGER, IN_ALL},
    {"instructions", COLUMN_INTEGER, IN_ALL},
    {"first_index", COLUMN_INTEGER, IN_ALL},
    {"first_tsc", COLUMN_INTEGER, IN_DATA},
    {"last_tsc", COLUMN_INTEGER, IN_DATA},
    {"first_ns", COLUMN_INTEGER, IF_KNOWN},
    {"last_ns", COLUMN_INTEGER, IF_KNOWN},
    {"gaps", COLUMN_INTEGER, IN_ALL},
    {"name", COLUMN_TEXT, IN_ALL},
    /* Only at a moment. */
    {"state", COLUMN_TEXT, IN_ALL},
    {"since_ns", COLUMN_INTEGER, IF_KNOWN},
    {"function", COLUMN_TEXT, IN_ALL},
};

enum { STATE_COLUMNS = 3 };

static const struct shape shapes[] = {
    {columns, COUNT_OF(columns) - STATE_COLUMNS, false}, SHAPE_OF(columns), {0}};

/* For the other threads, an instruction stands for its time. */
static bool time_of(struct cursor *cursor, const struct instant *moment, struct instant *time,
                    struct error *error)
{
    *time = *moment;
    if (moment->kind != INSTANT_INSTRUCTION || cursor->scan.store->threads.count == 1)
        return true;
    const struct traced_instruction *instruction;
    if (!cursor_seek(cursor, moment->thread, moment->index, true, error) ||
        !(instruction = cursor_instruction(cursor, error)))
        return false;
    uint64_t tsc = instruction->execution.tsc;
    *time = (struct instant){.kind = INSTANT_TIME, .first_tsc = tsc, .last_tsc = tsc};
    return tsc != UNKNOWN ||
           fail(error, "that instruction has no time, so the other threads cannot be placed");
}

static bool describe_state(struct cursor *cursor, const struct thread_row *thread,
                           const struct instant *moment, struct cell *cells, struct error *error)
{
    struct store *store = cursor->scan.store;
    struct thread_state state;
    struct function_name function = {0};
    if (!thread_state_at(cursor, thread, moment, &state, error) ||
        (state.activity == THREAD_RUNNING && state.since_tsc == UNKNOWN &&
         !thread_running_since(store, thread, state.index, &state.since_tsc, error)))
        return false;
    if (state.index != UNKNOWN && state.activity != THREAD_IN_GAP) {
        const struct traced_instruction *instruction;
        if (!cursor_seek(cursor, thread, state.index, true, error) ||
            !(instruction = cursor_instruction(cursor, error)) ||
            !function_name(store, instruction->execution.at.block->function, &function, error))
            return false;
    }
    cells[0] = cell_text(thread_activity_name(state.activity));
    cells[1] = cell_time(store_ns(store, state.since_tsc));
    cells[2] = cell_function(function.name);
    return true;
}

/* `moment` is NULL without the option at. */
static bool give_thread(struct inquiry *inquiry, struct cursor *cursor,
                        const struct thread_row *thread, const struct instant *moment,
                        struct error *error)
{
    struct store *store = inquiry->store;
    struct span span = span_of(thread, 0, UNKNOWN);
    struct gap_summary gaps;
    if (!range_gap_summary(store, &(struct range){&span, 1, 1}, &gaps, error))
        return false;
    struct cell cells[COUNT_OF(columns)] = {cell_text(thread->label),
                                            cell_number(thread->id),
                                            cell_number(thread->pid),
                                            cell_number(thread->tid),
                                            cell_number(thread->instructions),
                                            cell_number(thread->first_index),
                                            cell_number(thread->first_tsc),
                                            cell_number(thread->last_tsc),
                                            cell_time(store_ns(store, thread->first_tsc)),
                                            cell_time(store_ns(store, thread->last_tsc)),
                                            cell_number(gaps.count),
                                            cell_text(thread->name)};
    size_t plain = COUNT_OF(columns) - STATE_COLUMNS;
    if (moment && !describe_state(cursor, thread, moment, cells + plain, error))
        return false;
    answer_row(inquiry, cells, moment ? COUNT_OF(columns) : plain);
    return true;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    const char *at = option_text(inquiry, "at");
    struct cursor cursor = {.scan.store = inquiry->store};
    struct instant moment = {0}, time = {0};
    bool ok = !at || (instant_resolve(inquiry->store, at, NULL, &moment, error) &&
                      time_of(&cursor, &moment, &time, error));
    if (ok)
        answer_begin(inquiry, &shapes[at != NULL]);
    vec_each (thread, &inquiry->store->threads) {
        const struct instant *own = thread == moment.thread ? &moment : &time;
        ok = ok && give_thread(inquiry, &cursor, thread, at ? own : NULL, error);
    }
    cursor_release(&cursor);
    return ok;
}

const struct question threads_question = {
    .name = "threads",
    .table = "thread_states",
    .summary = "list the traced threads",
    .description = "List the threads with their instruction counts, first and last times, and "
                   "gaps. The first column is what THREAD means in a position.",
    .examples = "tracedb threads app.tracedb\n"
                "tracedb threads app.tracedb --at 16.845s",
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"at", OPTION_TEXT, "POSITION", "also what each was doing then, since when, and where",
             0},
            {0},
        },
    .run = run,
};
