#include "query/engine/calls.h"
#include "cli/command.h"
#include "query/engine/text.h"

static const struct column columns[] = {
    POSITION_COLUMNS,     {"end_index", IN_ALL},        {"instructions", IN_ALL},
    {"ns", IF_KNOWN},     {"duration_ns", IF_KNOWN},    {"kind", IN_ALL},
    {"complete", IN_ALL}, {"caller", IN_ALL},           {"function", IN_ALL},
    {"module", IN_DATA},  {"why_incomplete", IF_KNOWN}, {"moved", IN_DATA},
};

static bool print_call(struct invocation *invocation, const struct call *call, struct error *error)
{
    struct store *store = invocation->store;
    const struct thread_row *thread = store_thread(store, call->thread);
    struct function_name function, caller;
    if (!thread)
        return store_damaged(store, error, "a call is in an unknown thread");
    if (!function_name(store, call->function, &function, error) ||
        !function_name(store, call->caller, &caller, error))
        return false;
    struct call_times times = call_times(store, call);
    OUTPUT_ROW(invocation->output, POSITION_CELLS(thread, call->index),
               cell_number(call_last_index(call)), cell_number(call->instructions),
               cell_time(times.ns), cell_duration(times.duration_ns),
               cell_text(frame_kind_name(call->kind)), cell_bool(call->complete),
               cell_text(caller.name), cell_text(function.name), cell_text(function.module),
               cell_text(shortfall_name(call)), cell_bool(call->moved));
    return true;
}

static bool list_in_order(struct invocation *invocation, const struct function_set *functions,
                          uint64_t count, struct error *error)
{
    struct call_reader *reader =
        calls_open(invocation->store, &invocation->range, functions, ANY_LENGTH, error);
    const struct call *call;
    bool ok = reader;
    for (; ok && count && !output_failed(invocation->output) &&
           (ok = calls_next(reader, &call, error)) && call;
         count--)
        ok = print_call(invocation, call, error);
    calls_close(reader);
    return ok;
}

static bool list_slowest(struct invocation *invocation, const struct function_set *functions,
                         uint64_t count, struct error *error)
{
    struct call_list calls;
    bool ok = calls_slowest(invocation->store, &invocation->range, functions, count, &calls, error);
    for (size_t i = 0; ok && i < calls.count; i++)
        ok = print_call(invocation, &calls.data[i], error);
    if (ok && calls.count < count)
        output_notice(invocation->output,
                      "found %s complete call%s; any that a gap or an end of the trace cuts are "
                      "listed only without --slowest",
                      count_text(calls.count).text, plural(calls.count));
    vec_free(&calls);
    return ok;
}

static bool run(struct invocation *invocation, struct error *error)
{
    struct function_set functions;
    if (!declare_gaps(invocation, &invocation->range, error) ||
        !functions_find(invocation->store, invocation->operands[1], &functions, error))
        return false;
    OUTPUT_COLUMNS(invocation->output, columns);
    uint64_t count = option_number(invocation, "count", UNKNOWN);
    uint64_t slowest = option_number(invocation, "slowest", UNKNOWN);
    bool ok = option_given(invocation, "slowest")
                  ? list_slowest(invocation, &functions, MIN_OF(count, slowest), error)
                  : list_in_order(invocation, &functions, count, error);
    vec_free(&functions);
    return ok;
}

const struct command calls_command = {
    .name = "calls",
    .operands = "STORE FUNCTION",
    .summary = "list the calls of a function",
    .description =
        "List the calls of FUNCTION that start in the range, in order of entry. A call's position "
        "is its first instruction and end_index its last; its instructions include those of its "
        "callees. A call is not complete if a gap or an end of the trace cuts it, or if its stack "
        "could not be followed; why_incomplete says which.",
    .examples = "tracedb calls app.tracedb malloc --slowest 10",
    .traits = READS_STORE | TAKES_RANGE | PRINTS_ROWS,
    .options =
        (const struct option_spec[]){
            {"count", OPTION_COUNT, "N", "stop after N calls", 'n'},
            {"slowest", OPTION_COUNT, "N", "only the N slowest complete calls, slowest first", 0},
            {0},
        },
    .run = run,
};
