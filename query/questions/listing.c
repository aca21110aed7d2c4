#include "query/questions/listing.h"

#include <inttypes.h>

#include "query/engine/events.h"
#include "query/engine/text.h"

static const struct column columns[] = {
    {"thread", COLUMN_TEXT, IN_ALL},      {"index", COLUMN_INTEGER, IN_ALL},
    {"event", COLUMN_TEXT, IN_ALL},       {"ip", COLUMN_INTEGER, IN_ALL},
    {"tsc", COLUMN_INTEGER, IN_ALL},      {"ns", COLUMN_INTEGER, IN_ALL},
    {"size", COLUMN_INTEGER, IN_ALL},     {"class", COLUMN_TEXT, IN_ALL},
    {"function", COLUMN_TEXT, IN_ALL},    {"module", COLUMN_TEXT, IN_ALL},
    {"disassembly", COLUMN_TEXT, IN_ALL}, {"file", COLUMN_TEXT, IN_ALL},
    {"line", COLUMN_INTEGER, IN_ALL},     {"inlined", COLUMN_JSON, IN_ALL},
    {"value", COLUMN_INTEGER, IN_ALL},    {"message", COLUMN_TEXT, IN_ALL},
    {"gap", COLUMN_BOOL, IN_TABLE},
};

const struct shape listing_shapes[] = {SHAPE_OF(columns), {0}};

struct listing listing_start(struct inquiry *inquiry)
{
    answer_begin(inquiry, listing_shapes);
    return (struct listing){.inquiry = inquiry};
}

void listing_release(struct listing *listing)
{
    disassembler_destroy(listing->disassembler);
    vec_free(&listing->cells);
}

struct turns listing_turns(const struct inquiry *inquiry, uint64_t expected_steps)
{
    return (struct turns){inquiry->store, &inquiry->range, option_given(inquiry, "reverse"),
                          option_given(inquiry, "interleave"), .expected_steps = expected_steps};
}

void notice_unlisted_threads(struct inquiry *inquiry, const struct turns *turns,
                             const struct turn *turn)
{
    size_t more = turns_untouched(turns);
    if (more && !turns->by_time && !inquiry->stopped)
        answer_notice(inquiry,
                      "%s was reached in thread %s, so this leaves out %zu other thread%s; choose "
                      "one with %s, or give %s",
                      OPTION_NAME(inquiry, option_given(inquiry, "last") ? "last" : "count"),
                      turn->span->thread->label, more, plural(more), OPTION_NAME(inquiry, "thread"),
                      OPTION_NAME(inquiry, "interleave"));
}

void notice_missing_source(struct inquiry *inquiry)
{
    const struct store *store = store_base(inquiry->store);
    const char *folder = store->confined ? store->confined_source : option_text(inquiry, "source");
    if (store->confined && !folder) {
        answer_notice(inquiry, "the source files are not in the store, and no folder was given");
        return;
    }
    answer_notice(inquiry,
                  "the source files are not in the store, nor under %s; name their folder with %s",
                  folder ? folder : "the current folder", OPTION_NAME(inquiry, "source"));
}

struct cell cell_event_value(const struct event *event)
{
    return (struct cell){event_has_value(event) ? CELL_NUMBER : CELL_NULL, .number = event->value};
}

void append_source(struct buffer *text, const char *file, uint64_t line)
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
    const struct source_location *location = instruction->location;
    uint64_t tsc = instruction->execution.tsc, ns = store_ns(listing->inquiry->store, tsc);
    ANSWER_ROW(listing->inquiry, cell_text(thread->label), cell_number(instruction->index),
               cell_absent(), cell_address(instruction->ip), cell_number(tsc), cell_time(ns),
               cell_number(instruction->size), cell_text(class_name(instruction->class)),
               cell_function(instruction->function.name), cell_text(instruction->function.module),
               cell_text(text), cell_text(location_file(location)),
               cell_number(location_line(location)), cell_inlined(listing, location), cell_absent(),
               cell_absent(), cell_absent());
    return true;
}

static void give_between(struct listing *listing, const struct thread_row *thread, const char *name,
                         const struct event *event, const char *message)
{
    struct cell none = cell_absent();
    ANSWER_ROW(listing->inquiry, cell_text(thread->label), cell_number(event->index),
               cell_text(name), cell_address(event->ip), cell_number(event->tsc),
               cell_time(store_ns(listing->inquiry->store, event->tsc)), none, none, none, none,
               none, none, none, none, cell_event_value(event), cell_text(message),
               cell_bool(event_is_gap(event->kind)));
}

void listing_event(struct listing *listing, const struct thread_row *thread,
                   const struct event *event, const char *message)
{
    give_between(listing, thread, event_name(event->kind), event, message);
}

void listing_note(struct listing *listing, const struct thread_row *thread, uint64_t index,
                  const char *text)
{
    struct event place = {index, UNKNOWN, UNKNOWN, UNKNOWN, .kind = EVENT_MARKER};
    give_between(listing, thread, "note", &place, text);
}
