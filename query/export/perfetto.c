/* Perfetto's protobuf: a packet where each mark begins and ends, with names sent once. */
#include "query/export/labels.h"
#include "query/export/protobuf.h"
#include "query/export/timeline.h"

/* Field numbers and values of the messages that tests/e2e/perfetto.proto lists. */
enum {
    TRACE_PACKET = 1,

    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60,
    FLAG_CLEARS_STATE = 1,
    FLAG_NEEDS_STATE = 2,

    TRACK_UUID = 1,
    TRACK_THREAD = 4,
    TRACK_DESCRIPTION = 14,
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,

    EVENT_CATEGORY_ID = 3,
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK = 11,
    TYPE_BEGIN = 1,
    TYPE_END = 2,
    TYPE_INSTANT = 3,

    ANNOTATION_NAME_ID = 1,
    ANNOTATION_TRUTH = 2,
    ANNOTATION_NUMBER = 3,
    ANNOTATION_TEXT = 6,

    INTERNED_CATEGORY = 1,
    INTERNED_NAME = 2,
    INTERNED_ANNOTATION_NAME = 3,
    ENTRY_ID = 1,
    ENTRY_TEXT = 2,
};

struct perfetto {
    const struct timeline *timeline;
    struct sink *sink;
    struct labels labels;
    uint32_t thread;
    vec(uint64_t) open;  /* the ends of the slices that have begun */
    struct map interned; /* IDs, by field and text */
    struct map lasting;  /* the same IDs, by field and address */
    struct buffer packet, news, outer, inner;
};

/* The text's ID; a new one goes out with the next packet. */
static uint64_t intern(struct perfetto *perfetto, unsigned field, const char *text)
{
    uint64_t key = text_key(text) + field, *id = map_get(&perfetto->interned, key);
    if (!id) {
        id = alloc_zeroed(1, sizeof *id);
        map_put(&perfetto->interned, key, id);
        *id = perfetto->interned.count;
        put_number(&perfetto->inner, ENTRY_ID, *id);
        put_text(&perfetto->inner, ENTRY_TEXT, text);
        put_message(&perfetto->news, field, &perfetto->inner);
    }
    return *id;
}

/* The same without reading the text, if its address always holds it. */
static inline uint64_t intern_lasting(struct perfetto *perfetto, unsigned field, const char *text)
{
    uint64_t *id = map_get(&perfetto->lasting, (uint64_t)(uintptr_t)text * 4 + field);
    if (!id) {
        intern(perfetto, field, text);
        id = map_get(&perfetto->interned, text_key(text) + field);
        map_put(&perfetto->lasting, (uint64_t)(uintptr_t)text * 4 + field, id);
    }
    return *id;
}

/* Sends `outer` as the packet's content. */
static void send(struct perfetto *perfetto, unsigned field, unsigned flags)
{
    put_number(&perfetto->packet, PACKET_SEQUENCE, 1);
    put_number(&perfetto->packet, PACKET_FLAGS, flags);
    if (perfetto->news.count)
        put_message(&perfetto->packet, PACKET_INTERNED, &perfetto->news);
    put_message(&perfetto->packet, field, &perfetto->outer);
    put_message(&perfetto->sink->text, TRACE_PACKET, &perfetto->packet);
}

static void send_event(struct perfetto *perfetto, unsigned type, uint64_t ns)
{
    put_number(&perfetto->outer, EVENT_TYPE, type);
    put_number(&perfetto->outer, EVENT_TRACK, perfetto->thread);
    put_number(&perfetto->packet, PACKET_TIMESTAMP, ns);
    send(perfetto, PACKET_EVENT, FLAG_NEEDS_STATE);
}

static void close_slices(struct perfetto *perfetto, size_t depth)
{
    while (perfetto->open.count > depth)
        send_event(perfetto, TYPE_END, perfetto->open.data[--perfetto->open.count]);
}

static void start_track(struct perfetto *perfetto, uint32_t thread)
{
    struct track track =
        label_track(&perfetto->labels, store_thread(perfetto->timeline->store, thread));
    put_number(&perfetto->inner, THREAD_PID, track.pid);
    put_number(&perfetto->inner, THREAD_TID, track.tid);
    put_text(&perfetto->inner, THREAD_NAME, track.name);
    put_number(&perfetto->outer, TRACK_UUID, thread);
    put_message(&perfetto->outer, TRACK_THREAD, &perfetto->inner);
    put_text(&perfetto->outer, TRACK_DESCRIPTION, axis_note(perfetto->timeline->axis));
    send(perfetto, PACKET_TRACK, perfetto->thread ? 0 : FLAG_CLEARS_STATE);
    perfetto->thread = thread;
}

static bool write_mark(struct perfetto *perfetto, const struct timeline_mark *mark,
                       struct error *error)
{
    struct labels *labels = &perfetto->labels;
    struct buffer *event = &perfetto->outer, *annotation = &perfetto->inner;
    close_slices(perfetto, mark->depth);
    if (mark->thread != perfetto->thread)
        start_track(perfetto, mark->thread);
    if (!label_mark(labels, mark, error))
        return false;
    put_number(event, EVENT_NAME_ID,
               (mark->kind == MARK_OF_CALL ? intern_lasting : intern)(perfetto, INTERNED_NAME,
                                                                      labels->name));
    put_number(event, EVENT_CATEGORY_ID,
               intern_lasting(perfetto, INTERNED_CATEGORY, labels->category));
    vec_each (argument, &labels->arguments) {
        put_number(
            annotation, ANNOTATION_NAME_ID,
            intern_lasting(perfetto, INTERNED_ANNOTATION_NAME, argument_names[argument->key]));
        if (argument->type == VALUE_TEXT)
            put_text(annotation, ANNOTATION_TEXT, argument->text);
        else
            put_number(annotation,
                       argument->type == VALUE_NUMBER ? ANNOTATION_NUMBER : ANNOTATION_TRUTH,
                       argument->number);
        put_message(event, EVENT_ANNOTATION, annotation);
    }
    bool lasts = mark->kind == MARK_OF_CALL || mark->end > mark->begin;
    send_event(perfetto, lasts ? TYPE_BEGIN : TYPE_INSTANT, mark->begin);
    if (lasts)
        vec_push(&perfetto->open, mark->end);
    return sink_drain(perfetto->sink, error);
}

bool export_perfetto(const struct timeline *timeline, struct sink *sink, struct error *error)
{
    struct perfetto perfetto = {timeline, sink, .labels.names.store = timeline->store};
    bool ok = true;
    vec_each (mark, &timeline->marks)
        ok = ok && write_mark(&perfetto, mark, error);
    close_slices(&perfetto, 0);
    labels_release(&perfetto.labels);
    map_free_all(&perfetto.interned);
    map_free(&perfetto.lasting);
    vec_free(&perfetto.open);
    vec_free(&perfetto.packet);
    vec_free(&perfetto.news);
    vec_free(&perfetto.outer);
    vec_free(&perfetto.inner);
    return ok;
}
