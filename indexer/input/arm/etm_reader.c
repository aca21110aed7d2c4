#include "indexer/input/arm/etm_reader.h"

#include <string.h>

enum { DSTREAM_BLOCK_BYTES = 512, DSTREAM_TRAILER_BYTES = 8, NO_SOURCE = 0xff };

/* As they read when each byte is shifted in from the right. */
#define FRAME_SYNC 0xffffff7fU
#define HALFWORD_SYNC 0xff7fU

void etm_reader_start(struct etm_reader *reader, const struct trace_buffer *buffer,
                      const struct stretch *stretch, const struct etm_stretch *settings,
                      struct etm_mark mark)
{
    memset(reader, 0, offsetof(struct etm_reader, unpacked));
    reader->buffer = buffer;
    reader->stretch = stretch;
    reader->framing = settings->framing;
    reader->wanted = etm_trace_id(&settings->unit);
    reader->mark = mark;
    reader->position = mark.position;
    reader->port_synced = mark.position > 0;
}

static void count_bytes(struct etm_census *census, uint8_t id, size_t size)
{
    if (id == 0 || id > LAST_TRACE_ID) /* padding, triggers and flushes */
        return;
    if (!census->bytes[id])
        census->ids[census->count++] = id;
    census->bytes[id] += size;
}

static inline void take_byte(struct etm_reader *reader, uint8_t id, uint8_t byte)
{
    if (id == reader->wanted)
        reader->unpacked[reader->size++] = byte;
    else if (reader->census)
        count_bytes(reader->census, id, 1);
}

/* An even byte is a new ID if its low bit is set, and else data whose low bit is in the frame's
 * last byte. For an ID, that bit says that the next byte still belongs to the old source. */
static void unpack_frame(struct etm_reader *reader, const uint8_t *frame)
{
    uint8_t id = reader->mark.id, flags = frame[ETM_FRAME_BYTES - 1];
    uint64_t halves[2];
    memcpy(halves, frame, sizeof halves);
    if (id != reader->wanted && !((halves[0] | halves[1]) & 0x0001000100010001)) {
        if (reader->census)
            count_bytes(reader->census, id, ETM_FRAME_BYTES - 1);
        return;
    }
    for (size_t i = 0; i < ETM_FRAME_BYTES; i += 2, flags >>= 1) {
        uint8_t next_owner = id;
        if (frame[i] & 1) {
            id = frame[i] >> 1;
            next_owner = flags & 1 ? next_owner : id;
        } else {
            take_byte(reader, id, frame[i] | (flags & 1));
        }
        if (i + 2 < ETM_FRAME_BYTES)
            take_byte(reader, next_owner, frame[i + 1]);
    }
    reader->mark.id = id;
}

static void meet_barrier(struct etm_reader *reader)
{
    reader->barrier = true;
    reader->mark.id = 0;
}

/* These two return how many of the bytes they used. */
static size_t read_frames(struct etm_reader *reader, const uint8_t *bytes, size_t size)
{
    static const char barrier[] =
        "\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f";
    for (size_t at = 0; at + ETM_FRAME_BYTES <= size; at += ETM_FRAME_BYTES) {
        if (memcmp(bytes + at, barrier, ETM_FRAME_BYTES) == 0) {
            meet_barrier(reader);
            return at + ETM_FRAME_BYTES;
        }
        unpack_frame(reader, bytes + at);
    }
    return size;
}

static size_t read_port(struct etm_reader *reader, const uint8_t *bytes, size_t size)
{
    size_t at = 0;
    for (; at < size && !reader->barrier; at++) {
        uint64_t position = reader->position + at;
        if (position % DSTREAM_BLOCK_BYTES >= DSTREAM_BLOCK_BYTES - DSTREAM_TRAILER_BYTES)
            continue;
        reader->port_recent = reader->port_recent << 8 | bytes[at];
        reader->port_frame[reader->port_fill++] = bytes[at];
        if (reader->port_recent == FRAME_SYNC) {
            if (reader->port_synced && reader->port_fill != sizeof reader->port_recent)
                meet_barrier(reader); /* it cut a frame short */
            reader->port_synced = true;
        } else if (reader->port_synced) {
            if (reader->port_fill % 2 == 0 && (reader->port_recent & 0xffff) == HALFWORD_SYNC)
                reader->port_fill -= 2;
            if (reader->port_fill < ETM_FRAME_BYTES)
                continue;
            unpack_frame(reader, reader->port_frame);
        }
        reader->port_fill = 0;
        if (reader->port_synced)
            reader->mark.position = position + 1;
    }
    return at;
}

static bool load(struct etm_reader *reader, struct error *error)
{
    reader->loaded_start = reader->position;
    reader->loaded_end =
        MIN_OF(reader->position - reader->position % ETM_STEP_BYTES + sizeof reader->loaded,
               reader->stretch->size);
    return stretch_read(reader->buffer, reader->stretch, reader->position, reader->loaded,
                        reader->loaded_end - reader->loaded_start, error);
}

bool etm_reader_step(struct etm_reader *reader, struct error *error)
{
    if (reader->position >= reader->loaded_end && !load(reader, error))
        return false;
    const uint8_t *bytes = reader->loaded + (reader->position - reader->loaded_start);
    size_t size = MIN_OF(ETM_STEP_BYTES - reader->position % ETM_STEP_BYTES,
                         reader->loaded_end - reader->position);
    bool bare = reader->framing == ETM_BARE;
    reader->data = bare ? bytes : reader->unpacked;
    reader->size = bare ? size : 0;
    reader->barrier = false;
    if (reader->framing == ETM_DSTREAM) {
        reader->position += read_port(reader, bytes, size);
    } else {
        reader->position += bare ? size : read_frames(reader, bytes, size);
        reader->mark.position = reader->position;
    }
    return true;
}

bool etm_take_census(const struct trace_buffer *buffer, const struct stretch *stretch,
                     enum etm_framing framing, struct etm_census *census, struct error *error)
{
    struct etm_reader reader;
    etm_reader_start(&reader, buffer, stretch, &(struct etm_stretch){.framing = framing},
                     (struct etm_mark){0});
    *census = (struct etm_census){0};
    reader.census = census;
    reader.wanted = NO_SOURCE;
    while (!etm_reader_done(&reader))
        if (!etm_reader_step(&reader, error))
            return false;
    return true;
}
