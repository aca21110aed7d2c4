#include "cli/command.h"

static bool run(struct invocation *invocation, struct error *error)
{
    static const struct column columns[] = {
        {"thread", IN_ALL},     {"id", IN_DATA},          {"pid", IN_ALL},
        {"tid", IN_ALL},        {"instructions", IN_ALL}, {"first_index", IN_ALL},
        {"first_tsc", IN_DATA}, {"last_tsc", IN_DATA},    {"first_ns", IF_KNOWN},
        {"last_ns", IF_KNOWN},  {"gaps", IN_ALL},         {"name", IN_ALL},
    };
    struct store *store = invocation->store;
    OUTPUT_COLUMNS(invocation->output, columns);
    vec_each (thread, &store->threads) {
        struct span span = span_of(thread, 0, UNKNOWN);
        struct gap_summary gaps;
        if (!range_gap_summary(store, &(struct range){&span, 1, 1}, &gaps, error))
            return false;
        OUTPUT_ROW(invocation->output, cell_text(thread->label), cell_number(thread->id),
                   cell_number(thread->pid), cell_number(thread->tid),
                   cell_number(thread->instructions), cell_number(thread->first_index),
                   cell_number(thread->first_tsc), cell_number(thread->last_tsc),
                   cell_time(store_ns(store, thread->first_tsc)),
                   cell_time(store_ns(store, thread->last_tsc)), cell_number(gaps.count),
                   cell_text(thread->name));
    }
    return true;
}

const struct command threads_command = {
    .name = "threads",
    .operands = "STORE",
    .summary = "list the traced threads",
    .description = "List the threads with their instruction counts, first and last times, and "
                   "gaps. The first column is what THREAD means in a position.",
    .examples = "tracedb threads app.tracedb",
    .traits = READS_STORE | PRINTS_ROWS,
    .run = run,
};
