#include "store/encoder.h"

#include "store/compress.h"

void encoder_release(struct encoder *encoder)
{
    streams_free(&encoder->streams);
    map_free(&encoder->regions);
}

static void count_written(struct encoder *encoder)
{
    struct buffer *of = encoder->streams.of;
    of[STREAM_FLOW].count = (size_t)(encoder->writer.flow - of[STREAM_FLOW].data);
    of[STREAM_TIME_PLACES].count = (size_t)(encoder->time.places - of[STREAM_TIME_PLACES].data);
    of[STREAM_TIME_STEPS].count = (size_t)(encoder->time.steps - of[STREAM_TIME_STEPS].data);
}

static uint8_t *room_for(struct buffer *stream, size_t transfers)
{
    vec_reserve(stream, (transfers + 2) * MAX_VARINT_BYTES);
    return stream->data + stream->count;
}

static void place_pens(struct encoder *encoder, size_t transfers)
{
    encoder->writer.flow = room_for(&encoder->streams.of[STREAM_FLOW], transfers);
    encoder->time.places = room_for(&encoder->streams.of[STREAM_TIME_PLACES], transfers);
    encoder->time.steps = room_for(&encoder->streams.of[STREAM_TIME_STEPS], transfers);
}

void encoder_reserve(struct encoder *encoder, size_t transfers)
{
    count_written(encoder);
    place_pens(encoder, transfers);
}

void encoder_begin(struct encoder *encoder, uint64_t tsc, uint64_t cpu)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        encoder->streams.of[i].count = 0;
    map_free(&encoder->regions);
    encoder->writer = (struct flow_writer){0};
    encoder->time = (struct time_writer){.tsc = tsc};
    encoder->marked = 0;
    encoder->targets = 0;
    place_pens(encoder, 1);
    encoder_mark(encoder, 0, MARK_SECTION);
    buffer_varint(&encoder->streams.of[STREAM_MARKS], tsc + 1);
    buffer_varint(&encoder->streams.of[STREAM_MARKS], cpu + 1);
}

const struct streams *encoder_end(struct encoder *encoder, uint64_t index)
{
    encoder_reserve(encoder, 1);
    flow_align(&encoder->writer);
    *encoder->time.places++ = 0;
    encoder_mark(encoder, index, MARK_END);
    count_written(encoder);
    return &encoder->streams;
}

void encoder_mark(struct encoder *encoder, uint64_t index, enum mark mark)
{
    buffer_varint(&encoder->streams.of[STREAM_MARKS],
                  (index - encoder->marked) << MARK_BITS | mark);
    encoder->marked = index;
}

void encoder_event(struct encoder *encoder, const struct event *event)
{
    struct buffer *marks = &encoder->streams.of[STREAM_MARKS];
    encoder_mark(encoder, event->index, MARK_EVENT);
    buffer_varint(marks, event->kind);
    buffer_varint(marks, event->ip + 1);
    buffer_varint(marks, exception_code(event->numbering, event->value) + 1);
}

void encoder_mark_time(struct encoder *encoder, uint64_t index, uint64_t tsc)
{
    uint64_t before = encoder->time.tsc == UNKNOWN ? 0 : encoder->time.tsc;
    encoder_mark(encoder, index, MARK_TIME);
    buffer_varint(&encoder->streams.of[STREAM_MARKS], tsc - before);
    encoder->time.tsc = tsc;
}

uint32_t encoder_new_target(struct encoder *encoder, const struct region *region, uint64_t ip,
                            enum isa isa)
{
    struct buffer *places = &encoder->streams.of[STREAM_PLACES];
    uintptr_t number = (uintptr_t)map_get(&encoder->regions, (uintptr_t)region);
    buffer_varint(places, number << 3 | isa);
    if (!number) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the map's values are numbers
        map_put(&encoder->regions, (uintptr_t)region, (void *)(encoder->regions.count + 1));
        buffer_varint(places, region->module);
        buffer_varint(places, region->offset);
        buffer_varint(places, region->start);
        buffer_varint(places, region->end - region->start);
    }
    buffer_varint(places, ip - region->start);
    flow_write_target(&encoder->writer, 0);
    return ++encoder->targets;
}
