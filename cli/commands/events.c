#include "query/engine/events.h"
#include "cli/listing.h"

static bool print_event(struct invocation *invocation, const struct thread_event *item,
                        struct buffer *text, struct error *error)
{
    const struct event *event = &item->event;
    const char *message;
    if (!event_message(invocation->store, item->thread, event, text, &message, error))
        return false;
    OUTPUT_ROW(invocation->output, POSITION_CELLS(item->thread, event->index),
               cell_number(event->tsc), cell_time(store_ns(invocation->store, event->tsc)),
               cell_text(event_name(event->kind)), cell_address(event->ip), cell_event_value(event),
               cell_bool(event_is_gap(event->kind)), cell_text(message));
    return true;
}

static bool run(struct invocation *invocation, struct error *error)
{
    static const struct column columns[] = {
        POSITION_COLUMNS, {"tsc", IN_DATA},    {"ns", IF_KNOWN}, {"event", IN_ALL},
        {"ip", IN_ALL},   {"value", IF_KNOWN}, {"gap", IN_DATA}, {"message", IF_KNOWN},
    };
    OUTPUT_COLUMNS(invocation->output, columns);
    struct event_reader reader;
    struct buffer text = {0};
    const struct thread_event *event;
    bool ok = events_open(&reader, invocation->store, &invocation->range,
                          option_given(invocation, "reverse"), error);
    for (uint64_t left = option_number(invocation, "count", UNKNOWN);
         ok && left && !output_failed(invocation->output); left--) {
        ok = events_next(&reader, &event, error);
        if (!ok || !event)
            break;
        ok = print_event(invocation, event, &text, error);
    }
    events_close(&reader);
    vec_free(&text);
    return ok;
}

const struct command events_command = {
    .name = "events",
    .operands = "STORE",
    .summary = "list context switches, interrupts, PTWRITEs and other events",
    .description = "List the events of a range in order of time, gaps included. An event lies "
                   "before the instruction at its position.",
    .examples = "tracedb events app.tracedb --from 16.84s --to 16.85s",
    .traits = READS_STORE | TAKES_RANGE | PRINTS_ROWS,
    .options =
        (const struct option_spec[]){
            {"count", OPTION_COUNT, "N", "stop after N events", 'n'},
            {"reverse", OPTION_FLAG, NULL, "start at the end of the range and go backward", 'r'},
            {0},
        },
    .run = run,
};
