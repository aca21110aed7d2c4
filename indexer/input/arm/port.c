#include "indexer/input/arm/port.h"

#include <string.h>

#include "indexer/input/arm/etm_reader.h"

/* The first sync word counts only in the first part: bytes may have been lost before a later one.
 */
enum { SAMPLE_BYTES = 4 << 20 };

static bool is_half_sync(const uint8_t *at)
{
    return at[0] == 0xff && at[1] == 0x7f;
}

/* Frames end at the sync word, so their start is counted back from there. */
static void count_back(const uint8_t *bytes, size_t sync, struct port_start *start)
{
    size_t framed = 0;
    start->offset = sync % 2;
    for (size_t at = start->offset; at < sync; at += 2)
        framed += is_half_sync(bytes + at) ? 0 : 2;
    start->missed_bytes = (uint8_t)((0 - framed) % ETM_FRAME_BYTES);
}

/* Only an ID has the low bit of a halfword set, while data has it as often as not. */
static uint8_t guess_offset(const uint8_t *bytes, size_t size)
{
    bool seen[2][TRACE_IDS] = {0};
    size_t ids[2] = {0}, kinds[2] = {0};
    for (size_t at = 0; at + 1 < size; at++) {
        if (!(bytes[at] & 1) || is_half_sync(bytes + at))
            continue;
        ids[at % 2]++;
        kinds[at % 2] += !seen[at % 2][bytes[at] >> 1];
        seen[at % 2][bytes[at] >> 1] = true;
    }
    return ids[1] * kinds[1] < ids[0] * kinds[0];
}

bool port_find_start(const struct source *source, struct port_start *start, struct error *error)
{
    size_t size = (size_t)MIN_OF(source->size, SAMPLE_BYTES);
    uint8_t *bytes = alloc_zeroed(size + 1, 1);
    bool ok = source_read(source, 0, bytes, size, error);
    const uint8_t *sync = memmem(bytes, size, ETM_SYNC_WORD, strlen(ETM_SYNC_WORD));
    *start = (struct port_start){.unaligned = !sync};
    if (sync)
        count_back(bytes, (size_t)(sync - bytes), start);
    else
        start->offset = guess_offset(bytes, size);
    free(bytes);
    return ok;
}
