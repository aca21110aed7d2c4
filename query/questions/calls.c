#include "query/engine/calls.h"
#include "query/engine/question.h"
#include "query/engine/text.h"
#include "query/questions/row_sums.h"
#include "query/questions/selection.h"

static const struct column columns[] = {
    POSITION_COLUMNS,
    {"end_index", COLUMN_INTEGER, IN_ALL},
    {"instructions", COLUMN_INTEGER, IN_ALL},
    {"ns", COLUMN_INTEGER, IF_KNOWN},
    {"duration_ns", COLUMN_INTEGER, IF_KNOWN},
    {"kind", COLUMN_TEXT, IN_ALL},
    {"complete", COLUMN_BOOL, IN_ALL},
    {"caller", COLUMN_TEXT, IN_ALL},
    {"function", COLUMN_TEXT, IN_ALL},
    {"module", COLUMN_TEXT, IN_DATA},
    {"why_incomplete", COLUMN_TEXT, IF_KNOWN},
    {"moved", COLUMN_BOOL, IN_DATA},
};

static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

static bool give_call(struct inquiry *inquiry, const struct call *call, struct error *error)
{
    struct store *store = inquiry->store;
    const struct thread_row *thread = store_thread(store, call->thread);
    struct function_name function, caller;
    if (!thread)
        return store_damaged(store, error, "a call is in an unknown thread");
    if (!function_name(store, call->function, &function, error) ||
        !function_name(store, call->caller, &caller, error))
        return false;
    struct call_times times = call_times(store, call);
    ANSWER_ROW(inquiry, POSITION_CELLS(thread, call->index), cell_number(call_last_index(call)),
               cell_number(call->instructions), cell_time(times.ns),
               cell_duration(times.duration_ns), cell_text(frame_kind_name(call->kind)),
               cell_bool(call->complete), cell_function(caller.name), cell_function(function.name),
               cell_text(function.module), cell_text(shortfall_name(call)), cell_bool(call->moved));
    return true;
}

static bool list_in_order(struct inquiry *inquiry, const struct function_set *functions,
                          struct call_filter filter, uint64_t count, struct error *error)
{
    struct call_reader *reader =
        calls_open(inquiry->store, &inquiry->range, functions, filter, error);
    const struct call *call;
    bool ok = reader;
    for (; ok && count && !inquiry->stopped && (ok = calls_next(reader, &call, error)) && call;
         count--)
        ok = give_call(inquiry, call, error);
    calls_close(reader);
    return ok;
}

static bool list_slowest(struct inquiry *inquiry, const struct function_set *functions,
                         struct call_filter filter, uint64_t count, struct error *error)
{
    struct call_list calls;
    bool ok =
        calls_slowest(inquiry->store, &inquiry->range, functions, filter, count, &calls, error);
    for (size_t i = 0; ok && i < calls.count; i++)
        ok = give_call(inquiry, &calls.data[i], error);
    if (ok && calls.count < count)
        answer_notice(inquiry,
                      "found %s complete call%s; any that a gap or an end of the trace cuts are "
                      "listed only without the option %s",
                      count_text(calls.count).text, plural(calls.count),
                      OPTION_NAME(inquiry, "slowest"));
    vec_free(&calls);
    return ok;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct selection selection = {0};
    bool ok =
        (inquiry->store->clock.mult || !option_number(inquiry, "min-duration", 0) ||
         fail(error, "the trace has no time; use %s", OPTION_NAME(inquiry, "min-instructions"))) &&
        answer_gaps(inquiry, &inquiry->range, error) &&
        selection_read(inquiry, option_text(inquiry, "function"), &selection, error);
    if (ok) {
        struct call_filter filter = {option_number(inquiry, "min-instructions", 0),
                                     option_number(inquiry, "min-duration", 0),
                                     selection.request.under};
        uint64_t count = option_number(inquiry, "count", UNKNOWN),
                 slowest = option_number(inquiry, "slowest", UNKNOWN);
        answer_begin(inquiry, shapes);
        ok = (option_given(inquiry, "slowest") ? list_slowest : list_in_order)(
            inquiry, &selection.functions, filter, MIN_OF(count, slowest), error);
    }
    selection_release(&selection);
    return ok;
}

MERGING_BY_ROW_SUMS(option_given(inquiry, "slowest")
                        ? (struct sum_rule){.order = inquiry->store->clock.mult ? "duration_ns"
                                                                                : "instructions",
                                            true,
                                            "slowest"}
                        : (struct sum_rule){" instructions duration_ns complete function module ",
                                            "calls", .order = "instructions"});

const struct question calls_question = {
    .name = "calls",
    .table = "calls_of",
    .summary = "list the calls of a function",
    .description =
        "List the calls of FUNCTION that start in the range, in order of entry. A call's position "
        "is its first instruction and end_index its last; its instructions include those of its "
        "callees. A call is not complete if a gap or an end of the trace cuts it, or if its stack "
        "could not be followed; why_incomplete says which.",
    .examples = "tracedb calls app.tracedb malloc --slowest 10",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"function", OPTION_TEXT, "FUNCTION", "the function", OPERAND},
            {"count", OPTION_COUNT, "N", "stop after N calls", 'n'},
            {"slowest", OPTION_COUNT, "N", "only the N slowest complete calls, slowest first", 0},
            {"min-duration", OPTION_DURATION, "TIME", "leave out shorter calls, such as 10us", 0},
            {"min-instructions", OPTION_COUNT, "N", "leave out calls with fewer instructions", 0},
            UNDER_OPTION,
            INLINE_OPTION("include the calls that were inlined"),
            {0},
        },
    .run = run,
    .merging = &merging,
};
