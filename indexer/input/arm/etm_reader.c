#include "indexer/input/arm/etm_reader.h"

#include <inttypes.h>
#include <string.h>

#include "indexer/input/input.h"

enum { DSTREAM_BLOCK_BYTES = 512, DSTREAM_TRAILER_BYTES = 8, NO_SOURCE = 0xff };

/* As they read when each byte is shifted in from the right. */
#define FRAME_SYNC 0xffffff7fU
#define HALFWORD_SYNC 0xff7fU

/* The low bits of the even bytes in half a frame. */
#define ID_BITS UINT64_C(0x0001000100010001)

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
    reader->port_synced = mark.position > 0 || settings->framing == ETM_PORT;
    reader->port_fill = mark.position ? 0 : settings->missed_bytes;
    reader->port_frame_cut = reader->port_fill;
}

static void count_bytes(struct etm_id_counts *id_counts, uint8_t id, size_t size)
{
    if (id == 0 || id > LAST_TRACE_ID) /* padding, triggers and flushes */
        return;
    if (!id_counts->bytes[id])
        id_counts->ids[id_counts->count++] = id;
    id_counts->bytes[id] += size;
}

static inline void take_byte(struct etm_reader *reader, uint8_t id, uint8_t byte)
{
    if (id == reader->wanted)
        reader->unpacked[reader->size++] = byte;
    else if (reader->id_counts)
        count_bytes(reader->id_counts, id, 1);
}

/* Moves four flags to the low bits of the even bytes. */
static inline uint64_t spread_flags(uint64_t flags)
{
    return (flags & 0xf) * UINT64_C(0x0000200040008001) & ID_BITS;
}

/* Takes a frame at once if it is all data of the current source, as nearly all are. */
static inline bool unpack_plain_frame(struct etm_reader *reader, const uint8_t *frame)
{
    uint64_t halves[2];
    memcpy(halves, frame, sizeof halves);
    if ((halves[0] | halves[1]) & ID_BITS)
        return false;
    if (reader->mark.id == reader->wanted) {
        halves[0] |= spread_flags(halves[1] >> 56);
        halves[1] |= spread_flags(halves[1] >> 60);
        memcpy(reader->unpacked + reader->size, halves, sizeof halves);
        reader->size += ETM_FRAME_BYTES - 1;
    } else if (reader->id_counts) {
        count_bytes(reader->id_counts, reader->mark.id, ETM_FRAME_BYTES - 1);
    }
    return true;
}

/* An even byte is a new ID if its low bit is set, and else data whose low bit is in the frame's
 * last byte. For an ID, that bit says that the next byte still belongs to the old source. */
static void unpack_frame(struct etm_reader *reader, const uint8_t *frame)
{
    uint8_t id = reader->mark.id, flags = frame[ETM_FRAME_BYTES - 1];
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
    static const char barrier[] = ETM_SYNC_WORD ETM_SYNC_WORD ETM_SYNC_WORD ETM_SYNC_WORD;
    for (size_t at = 0; at + ETM_FRAME_BYTES <= size; at += ETM_FRAME_BYTES) {
        if (unpack_plain_frame(reader, bytes + at))
            continue;
        if (memcmp(bytes + at, barrier, ETM_FRAME_BYTES) == 0) {
            meet_barrier(reader);
            return at + ETM_FRAME_BYTES;
        }
        if (reader->id_counts && memmem(bytes + at, MIN_OF(size - at, ETM_FRAME_BYTES + 3),
                                        ETM_SYNC_WORD, strlen(ETM_SYNC_WORD)))
            reader->id_counts->sync_words++;
        unpack_frame(reader, bytes + at);
    }
    return size;
}

/* True if the byte ends a frame or a sync word. */
static bool take_port_byte(struct etm_reader *reader, uint8_t byte)
{
    reader->port_recent = reader->port_recent << 8 | byte;
    reader->port_frame[reader->port_fill++] = byte;
    if (reader->port_recent == FRAME_SYNC) {
        if (reader->port_synced && !reader->port_frame_cut &&
            reader->port_fill != sizeof reader->port_recent) {
            /* It cut a frame short. If bytes were dropped, the frames since then are garbage. */
            reader->size = reader->framing == ETM_PORT ? reader->port_checked : reader->size;
            meet_barrier(reader);
        }
        reader->port_checked = reader->size;
        reader->port_synced = true;
    } else if (reader->port_synced) {
        if (reader->port_fill % 2 == 0 && (reader->port_recent & 0xffff) == HALFWORD_SYNC)
            reader->port_fill -= 2;
        if (reader->port_fill < ETM_FRAME_BYTES)
            return false;
        if (!reader->port_frame_cut)
            unpack_frame(reader, reader->port_frame);
    }
    reader->port_fill = 0;
    reader->port_frame_cut = false;
    return reader->port_synced;
}

static size_t read_port(struct etm_reader *reader, const uint8_t *bytes, size_t size)
{
    size_t at = reader->port_checked = 0;
    while (at < size && !reader->barrier) {
        size_t left = size - at, in_block = (reader->position + at) % DSTREAM_BLOCK_BYTES;
        if (reader->framing == ETM_DSTREAM) {
            const size_t trailer = DSTREAM_BLOCK_BYTES - DSTREAM_TRAILER_BYTES;
            left = MIN_OF(left, trailer - MIN_OF(in_block, trailer));
        }
        if (!left) {
            at++;
        } else if (left >= ETM_FRAME_BYTES && !reader->port_fill && reader->port_synced &&
                   unpack_plain_frame(reader, bytes + at)) {
            at += ETM_FRAME_BYTES;
            reader->port_recent = bytes[at - 1];
            reader->mark.position = reader->position + at;
        } else if (take_port_byte(reader, bytes[at++])) {
            reader->mark.position = reader->position + at;
        }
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
    if (reader->framing >= ETM_DSTREAM) {
        reader->position += read_port(reader, bytes, size);
    } else {
        reader->position += bare ? size : read_frames(reader, bytes, size);
        reader->mark.position = reader->position;
    }
    return true;
}

bool etm_count_ids(const struct trace_buffer *buffer, const struct stretch *stretch,
                   const struct etm_stretch *settings, struct etm_id_counts *id_counts,
                   struct error *error)
{
    struct etm_reader reader;
    etm_reader_start(&reader, buffer, stretch, settings, (struct etm_mark){0});
    *id_counts = (struct etm_id_counts){0};
    reader.id_counts = id_counts;
    reader.wanted = NO_SOURCE;
    while (!etm_reader_done(&reader))
        if (!etm_reader_step(&reader, error))
            return false;
    return true;
}

void etm_warn_of_sources(struct recording *recording, const uint64_t bytes[TRACE_IDS],
                         const char *place, const char *cause)
{
    uint64_t total = 0;
    unsigned sources = 0, largest = 0;
    for (unsigned id = 0; id < TRACE_IDS; id++) {
        total += bytes[id];
        sources += bytes[id] > 0;
        largest = bytes[id] > bytes[largest] ? id : largest;
    }
    if (sources == 1)
        recording_warn(recording,
                       "%s: skipped %" PRIu64 " bytes with trace ID 0x%x, which is that of %s",
                       place, total, largest, cause);
    else if (sources)
        recording_warn(recording,
                       "%s: skipped %" PRIu64
                       " bytes with %u trace IDs that belong to %s; 0x%x has "
                       "the most, %" PRIu64,
                       place, total, sources, cause, largest, bytes[largest]);
}
