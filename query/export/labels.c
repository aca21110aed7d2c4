#include "query/export/labels.h"

#include "query/engine/gaps.h"
#include "query/engine/text.h"

enum { FIRST_UNUSED_PID = 1 << 22 };

const char *const argument_names[ARGUMENT_KEY_COUNT] = {
    "position", "instructions", "call", "kind", "complete", "gaps", "message"};

static void add_text(struct labels *labels, enum argument_key key, const char *text)
{
    vec_push(&labels->arguments, (struct argument){key, VALUE_TEXT, .text = text});
}

static void add_number(struct labels *labels, enum argument_key key, uint64_t number)
{
    vec_push(&labels->arguments, (struct argument){key, VALUE_NUMBER, .number = number});
}

static bool label_call(struct labels *labels, const struct timeline_mark *mark,
                       const struct thread_row *thread, struct error *error)
{
    add_number(labels, ARGUMENT_INSTRUCTIONS, mark->count);
    if (mark->entry_index != mark->index)
        add_text(labels, ARGUMENT_CALL,
                 exported_position(&labels->detail, thread, mark->entry_index));
    if (mark->detail != FRAME_CALL)
        add_text(labels, ARGUMENT_KIND, frame_kind_name(mark->detail));
    if (!mark->complete)
        vec_push(&labels->arguments,
                 (struct argument){ARGUMENT_COMPLETE, VALUE_TRUTH, .number = 0});
    return (labels->name = exported_name(&labels->names, mark->function, error));
}

struct message_search {
    const struct timeline_mark *mark;
    struct buffer *message;
};

static bool take_message(void *context, const struct error_row *gap)
{
    struct message_search *search = context;
    bool found = gap->event.index == search->mark->index && gap->event.kind == search->mark->detail;
    if (found)
        append_exported_name(search->message, gap->message);
    return !found;
}

static bool label_gap(struct labels *labels, const struct timeline_mark *mark,
                      const struct thread_row *thread, struct error *error)
{
    struct span span = span_of(thread, mark->index, mark->index + 1);
    struct message_search search = {mark, &labels->detail};
    if (!span_each_gap(labels->names.store, &span, take_message, &search, error))
        return false;
    append_format(&labels->title, "gap: %s", event_name(mark->detail));
    labels->name = buffer_string(&labels->title);
    add_number(labels, ARGUMENT_GAPS, mark->count);
    if (labels->detail.count)
        add_text(labels, ARGUMENT_MESSAGE, buffer_string(&labels->detail));
    return true;
}

bool label_mark(struct labels *labels, const struct timeline_mark *mark, struct error *error)
{
    static const char *const categories[] = {"call", "switch", "gap"};
    const struct thread_row *thread = store_thread(labels->names.store, mark->thread);
    labels->arguments.count = labels->title.count = labels->position.count = 0;
    labels->detail.count = 0;
    labels->category = categories[mark->kind];
    add_text(labels, ARGUMENT_POSITION, exported_position(&labels->position, thread, mark->index));
    if (mark->kind == MARK_OF_CALL)
        return label_call(labels, mark, thread, error);
    if (mark->kind == MARK_OF_GAP)
        return label_gap(labels, mark, thread, error);
    labels->name = "switched out";
    return true;
}

struct track label_track(struct labels *labels, const struct thread_row *thread)
{
    uint64_t tid = 0;
    bool own = parse_count(thread->label, &tid) && tid && tid < FIRST_UNUSED_PID;
    labels->title.count = 0;
    append_exported_name(&labels->title, own && thread->name ? thread->name : thread->label);
    return (struct track){thread->pid < FIRST_UNUSED_PID ? thread->pid : FIRST_UNUSED_PID,
                          own ? tid : FIRST_UNUSED_PID + thread->id, buffer_string(&labels->title)};
}

void labels_release(struct labels *labels)
{
    exported_names_release(&labels->names);
    vec_free(&labels->arguments);
    vec_free(&labels->title);
    vec_free(&labels->position);
    vec_free(&labels->detail);
}
