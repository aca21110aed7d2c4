#include "cli/listing.h"

#include <inttypes.h>

#include "query/engine/events.h"
#include "query/engine/text.h"

/* The table has fewer columns than the data forms, and puts an event where the instruction is. */
static const struct column table_columns[] = {
    {"position", IN_ALL}, {"ns", IF_KNOWN},        {"ip", IN_ALL},
    {"function", IN_ALL}, {"instruction", IN_ALL}, {"source", IF_KNOWN},
};

static const struct column data_columns[] = {
    {"thread", IN_ALL},   {"index", IN_ALL},   {"event", IN_ALL},       {"ip", IN_ALL},
    {"tsc", IN_ALL},      {"ns", IN_ALL},      {"size", IN_ALL},        {"class", IN_ALL},
    {"function", IN_ALL}, {"module", IN_ALL},  {"disassembly", IN_ALL}, {"file", IN_ALL},
    {"line", IN_ALL},     {"inlined", IN_ALL}, {"value", IN_ALL},       {"message", IN_ALL},
};

struct listing listing_start(struct invocation *invocation)
{
    if (invocation->format == FORMAT_TABLE)
        OUTPUT_COLUMNS(invocation->output, table_columns);
    else
        OUTPUT_COLUMNS(invocation->output, data_columns);
    return (struct listing){.invocation = invocation};
}

void listing_release(struct listing *listing)
{
    disassembler_destroy(listing->disassembler);
    vec_free(&listing->text);
    vec_free(&listing->source);
    vec_free(&listing->cells);
}

struct cell cell_event_value(const struct event *event)
{
    return (struct cell){event_has_value(event) ? CELL_NUMBER : CELL_NULL, .number = event->value};
}

static void append_source(struct buffer *text, const char *file, uint64_t line)
{
    append_text(text, file ? path_base(file) : "?");
    if (line != UNKNOWN) {
        vec_push(text, ':');
        append_decimal(text, line);
    }
}

struct cell cell_source(struct buffer *text, const char *file, uint64_t line)
{
    if (!file)
        return cell_absent();
    text->count = 0;
    append_source(text, file, line);
    return cell_text(buffer_string(text));
}

/* "util.h:7 in square, main.c:30": each inlined function, then the line that it is inlined at. */
static struct cell cell_source_chain(struct buffer *text, const struct source_location *location)
{
    if (!location)
        return cell_absent();
    for (text->count = 0; location; location = location->caller) {
        append_source(text, location->file, location_line(location));
        if (location->inlined)
            append_format(text, " in %s%s", location->inlined, location->caller ? ", " : "");
    }
    return cell_text(buffer_string(text));
}

static struct cell cell_inlined(struct listing *listing, const struct source_location *location)
{
    enum { MEMBERS = 3 };
    size_t depth = 0;
    for (const struct source_location *at = location; at && at->inlined; at = at->caller)
        depth++;
    if (!depth)
        return location ? cell_list(NULL, 0) : cell_null();
    vec_reserve(&listing->cells, depth * (1 + MEMBERS));
    struct cell *objects = listing->cells.data, *members = objects + depth;
    for (size_t i = 0; i < depth; i++, members += MEMBERS, location = location->caller) {
        members[0] = keyed("function", cell_text(location->inlined));
        members[1] = keyed("call_file", cell_text(location_file(location->caller)));
        members[2] = keyed("call_line", cell_number(location_line(location->caller)));
        objects[i] = cell_object(members, MEMBERS);
    }
    return cell_list(objects, depth);
}

bool listing_instruction(struct listing *listing, const struct thread_row *thread,
                         const struct traced_instruction *instruction, struct error *error)
{
    const char *text;
    if (!disassemble(&listing->disassembler, instruction, &text, error))
        return false;
    struct output *output = listing->invocation->output;
    const struct source_location *location = instruction->location;
    uint64_t tsc = instruction->execution.tsc, ns = store_ns(listing->invocation->store, tsc);
    const char *class = class_name(instruction->class);
    if (listing->invocation->format == FORMAT_TABLE)
        OUTPUT_ROW(output, cell_position(thread, instruction->index), cell_time(ns),
                   cell_address(instruction->ip), cell_text(instruction->function.name),
                   cell_text(text ? text : class), cell_source_chain(&listing->source, location));
    else
        OUTPUT_ROW(output, cell_text(thread->label), cell_number(instruction->index), cell_absent(),
                   cell_address(instruction->ip), cell_number(tsc), cell_number(ns),
                   cell_number(instruction->size), cell_text(class),
                   cell_text(instruction->function.name), cell_text(instruction->function.module),
                   cell_text(text), cell_text(location_file(location)),
                   cell_number(location_line(location)), cell_inlined(listing, location),
                   cell_absent(), cell_absent());
    return true;
}

static void print_between(struct listing *listing, const struct thread_row *thread,
                          const char *name, const struct event *event, const char *message)
{
    struct output *output = listing->invocation->output;
    uint64_t ns = store_ns(listing->invocation->store, event->tsc);
    struct cell none = cell_absent();
    if (listing->invocation->format != FORMAT_TABLE) {
        OUTPUT_ROW(output, cell_text(thread->label), cell_number(event->index), cell_text(name),
                   cell_address(event->ip), cell_number(event->tsc), cell_number(ns), none, none,
                   none, none, none, none, none, none, cell_event_value(event), cell_text(message));
        return;
    }
    struct buffer *text = &listing->text;
    text->count = 0;
    append_format(text, "[%s%s", event_is_gap(event->kind) ? "gap: " : "", name);
    if (event_has_value(event))
        append_format(text, event->value > UINT16_MAX ? " 0x%" PRIx64 : " %" PRIu64, event->value);
    append_format(text, "]%s%s", message ? " " : "", message ? message : "");
    OUTPUT_ROW(output, cell_position(thread, event->index), cell_time(ns), cell_address(event->ip),
               none, cell_text(buffer_string(text)), none);
}

void listing_event(struct listing *listing, const struct thread_row *thread,
                   const struct event *event, const char *message)
{
    print_between(listing, thread, event_name(event->kind), event, message);
}

void listing_note(struct listing *listing, const struct thread_row *thread, uint64_t index,
                  const char *text)
{
    struct event place = {index, UNKNOWN, UNKNOWN, UNKNOWN, .kind = EVENT_MARKER};
    print_between(listing, thread, "note", &place, text);
}
