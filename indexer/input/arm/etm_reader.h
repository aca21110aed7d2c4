/* Takes one source's bytes out of a stretch. OpenCSD can remove frames too, but it neither starts
 * in the middle of a buffer nor counts past 4 GiB. */
#ifndef INDEXER_INPUT_ARM_ETM_READER_H
#define INDEXER_INPUT_ARM_ETM_READER_H

#include "indexer/input/arm/etm_settings.h"

enum {
    ETM_FRAME_BYTES = 16,
    /* No power of two, or periodic sync packets could straddle the end of every step. */
    ETM_STEP_BYTES = 9 * 512,
    ETM_MAX_STEP_BYTES = ETM_STEP_BYTES + ETM_FRAME_BYTES, /* of a source, that a step gives */
};

#define ETM_SYNC_WORD "\xff\xff\xff\x7f"

/* A place between frames, from which reading can start. */
struct etm_mark {
    uint64_t position;
    uint8_t id; /* of the source whose bytes come next; 0 if unknown */
};

/* The sources in a stretch of frames. */
struct etm_id_counts {
    uint64_t bytes[TRACE_IDS];
    uint8_t ids[TRACE_IDS]; /* those with bytes, in order of appearance */
    size_t count;
    uint64_t sync_words; /* outside barriers: only a trace port sends those */
};

struct etm_reader {
    /* The result of the last step. */
    const uint8_t *data;
    size_t size;
    bool barrier; /* trace was lost after the data */
    uint64_t position;
    struct etm_mark mark; /* the last one at or before the position */

    const struct trace_buffer *buffer;
    const struct stretch *stretch;
    enum etm_framing framing;
    uint8_t wanted;
    struct etm_id_counts *id_counts;
    uint64_t loaded_start, loaded_end;
    /* A trace port's frames start after a sync word, wherever that is. */
    bool port_synced;
    bool port_frame_cut; /* the frame being read began before the capture */
    uint32_t port_recent;
    size_t port_fill;
    size_t port_checked; /* the step's data before its last sync word */
    uint8_t port_frame[ETM_FRAME_BYTES];
    uint8_t unpacked[ETM_MAX_STEP_BYTES + 1];
    uint8_t loaded[16 * ETM_STEP_BYTES];
};

void etm_reader_start(struct etm_reader *reader, const struct trace_buffer *buffer,
                      const struct stretch *stretch, const struct etm_stretch *settings,
                      struct etm_mark mark);

static inline bool etm_reader_done(const struct etm_reader *reader)
{
    return reader->position == reader->stretch->size;
}

/* Reads to the next multiple of ETM_STEP_BYTES, barrier or end. So readers that start at different
 * marks come to take the same steps. */
bool etm_reader_step(struct etm_reader *reader, struct error *error);

/* Of the settings, only the framing counts. */
bool etm_count_ids(const struct trace_buffer *buffer, const struct stretch *stretch,
                   const struct etm_stretch *settings, struct etm_id_counts *id_counts,
                   struct error *error);

/* Warns in one line of the sources that have bytes here, all of which are skipped. `place` and
 * `cause` complete the sentence. */
void etm_warn_of_sources(struct recording *recording, const uint64_t bytes[TRACE_IDS],
                         const char *place, const char *cause);

#endif
