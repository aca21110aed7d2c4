#include "query/engine/events.h"
#include "query/questions/listing.h"

static const struct column columns[] = {
    POSITION_COLUMNS,
    {"tsc", COLUMN_INTEGER, IN_DATA},
    {"ns", COLUMN_INTEGER, IF_KNOWN},
    {"event", COLUMN_TEXT, IN_ALL},
    {"ip", COLUMN_INTEGER, IN_ALL},
    {"value", COLUMN_INTEGER, IF_KNOWN},
    {"gap", COLUMN_BOOL, IN_DATA},
    {"message", COLUMN_TEXT, IF_KNOWN},
};

static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

static bool give_event(struct inquiry *inquiry, const struct thread_event *item,
                       struct buffer *text, struct error *error)
{
    const struct event *event = &item->event;
    const char *message;
    if (!event_message(inquiry->store, item->thread, event, text, &message, error))
        return false;
    ANSWER_ROW(inquiry, POSITION_CELLS(item->thread, event->index), cell_number(event->tsc),
               cell_time(store_ns(inquiry->store, event->tsc)), cell_text(event_name(event->kind)),
               cell_address(event->ip), cell_event_value(event),
               cell_bool(event_is_gap(event->kind)), cell_text(message));
    return true;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    answer_begin(inquiry, shapes);
    struct event_reader reader;
    struct buffer text = {0};
    const struct thread_event *event;
    bool ok = events_open(&reader, inquiry->store, &inquiry->range,
                          option_given(inquiry, "reverse"), error);
    for (uint64_t left = option_number(inquiry, "count", UNKNOWN); ok && left && !inquiry->stopped;
         left--) {
        ok = events_next(&reader, &event, error);
        if (!ok || !event)
            break;
        ok = give_event(inquiry, event, &text, error);
    }
    events_close(&reader);
    vec_free(&text);
    return ok;
}

const struct question events_question = {
    .name = "events",
    .table = "event_list",
    .summary = "list context switches, interrupts, PTWRITEs and other events",
    .description = "List the events of a range in order of time, gaps included. An event lies "
                   "before the instruction at its position.",
    .examples = "tracedb events app.tracedb --from 16.84s --to 16.85s",
    .traits = TAKES_RANGE,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"count", OPTION_COUNT, "N", "stop after N events", 'n'},
            {"reverse", OPTION_FLAG, NULL, "start at the end of the range and go backward", 'r'},
            {0},
        },
    .run = run,
};
