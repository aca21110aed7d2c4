#include "cli/command.h"

static bool print_gap(void *context, const struct error_row *gap)
{
    struct invocation *invocation = context;
    const struct event *event = &gap->event;
    const struct thread_row *thread = store_thread(invocation->store, gap->thread);
    return OUTPUT_ROW(invocation->output, POSITION_CELLS(thread, event->index),
                      cell_number(event->tsc), cell_time(store_ns(invocation->store, event->tsc)),
                      cell_text(event_name(event->kind)), cell_address(event->ip),
                      cell_number(gap->count), cell_text(gap->message));
}

static bool run(struct invocation *invocation, struct error *error)
{
    static const struct column columns[] = {
        POSITION_COLUMNS, {"tsc", IN_DATA},  {"ns", IF_KNOWN},    {"kind", IN_ALL},
        {"ip", IN_ALL},   {"count", IN_ALL}, {"message", IN_ALL},
    };
    OUTPUT_COLUMNS(invocation->output, columns);
    vec_each (span, &invocation->range)
        if (!span_each_gap(invocation->store, span, print_gap, invocation, error))
            return false;
    return true;
}

const struct command errors_command = {
    .name = "errors",
    .operands = "STORE",
    .summary = "list the gaps in the trace, with their causes",
    .description = "List the places where instructions may be missing, thread by thread. A gap "
                   "lies before the instruction at its position. Errors with no instruction "
                   "between them share a row, with a count.",
    .examples = "tracedb errors app.tracedb --thread 4711",
    .traits = READS_STORE | TAKES_RANGE | PRINTS_ROWS,
    .run = run,
};
