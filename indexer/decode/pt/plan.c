/* Cuts PT into pieces at PSB packets, reading only a little at each cut. */
#include "indexer/decode/pt/context.h"

enum {
    /* Twice the longest period that hardware can have between PSBs. */
    MAX_PIECE_BYTES = 1 << 27,
    MAX_DETOUR_BYTES = 1 << 18,
    WINDOW_BYTES = 1 << 15,
    HEADER_BYTES = 1 << 10,
};

struct sync_point {
    uint64_t position; /* where the search ended, if there is none */
    uint64_t tsc;      /* or UNKNOWN */
};

static bool find_sync_point(const struct trace_buffer *buffer, const struct stretch *stretch,
                            uint64_t from, struct sync_point *found, struct error *error)
{
    uint8_t window[WINDOW_BYTES + HEADER_BYTES + TRACE_PADDING];
    uint64_t limit = MIN_OF(stretch->size, from + MAX_PIECE_BYTES);
    for (; from < limit; from += WINDOW_BYTES) {
        size_t size = MIN_OF(stretch->size - from, WINDOW_BYTES + HEADER_BYTES);
        if (!stretch_read(buffer, stretch, from, window, size, error))
            return false;
        memset(window + size, 0, TRACE_PADDING);
        const uint8_t *psb = packet_find_psb(window, window + size);
        if (psb >= window + MIN_OF(size, WINDOW_BYTES))
            continue;
        struct packet_reader reader = {.at = psb + PSB_BYTES,
                                       .end = window + size,
                                       .next_psb = packet_find_psb(psb + PSB_BYTES, window + size),
                                       .errata = pt_errata_of(&buffer->pt),
                                       .clock =
                                           pt_clock_start(&buffer->pt, stretch->reference_tsc)};
        pt_read_psb_header(&reader, ISA_X86_64);
        *found = (struct sync_point){from + (uint64_t)(psb - window), pt_clock_now(&reader.clock)};
        return true;
    }
    *found = (struct sync_point){limit, UNKNOWN};
    return true;
}

/* A piece takes its first thread from the time, so it should not start during a context switch. */
static bool find_cut(const struct trace_buffer *buffer, const struct stretch *stretch,
                     uint64_t from, struct sync_point *found, struct error *error)
{
    for (uint64_t last = from + MAX_DETOUR_BYTES;; from = found->position + 1) {
        if (!find_sync_point(buffer, stretch, from, found, error))
            return false;
        if (found->position >= last || !pt_switch_is_near(buffer, found->tsc))
            return true;
    }
}

bool pt_plan(const struct trace_buffer *buffer, const struct stretch *stretch, uint64_t piece_bytes,
             struct piece_list *pieces, struct error *error)
{
    struct sync_point point;
    if (!find_sync_point(buffer, stretch, 0, &point, error))
        return false;
    uint64_t start = 0;
    do {
        struct piece *before = pieces->count ? vec_last(pieces) : NULL;
        uint64_t tsc = point.tsc == UNKNOWN ? 0 : point.tsc;
        if (before && before->buffer == buffer) {
            tsc = tsc ? tsc : before->tsc;
            before->state[PIECE_NEXT_TSC] = tsc;
        } else if (buffer->switches.count && buffer->switches.data->tsc) {
            tsc = MIN_OF(tsc, buffer->switches.data->tsc); /* it reports the earlier switches */
        }
        if (!find_cut(buffer, stretch, MAX_OF(start + piece_bytes, point.position + 1), &point,
                      error))
            return false;
        vec_push(pieces, (struct piece){buffer, stretch, start, point.position, tsc, {0}});
        start = point.position;
    } while (start < stretch->size);
    return true;
}
