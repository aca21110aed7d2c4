/* Cuts CoreSight trace into pieces and decodes them. A sync packet does not restate everything at
 * once: branches can come between it and the next address. So a piece starts decoding at a sync
 * point well before its start, and takes over from its neighbour once both know the same. */
#include <string.h>

#include "indexer/decode/etm/flow.h"

/* In bytes of the source itself. */
enum { WARM_UP_BYTES = 8 << 10, BORDER_BYTES = 4 << 10 };

enum { MARK_POSITION, MARK_ID };

static void start_reading(struct etm_reader *reader, const struct piece *piece)
{
    etm_reader_start(
        reader, piece->buffer, piece->stretch, etm_stretch_of(piece->buffer, piece->stretch),
        (struct etm_mark){piece->state[MARK_POSITION], (uint8_t)piece->state[MARK_ID]});
}

static bool holds_sync_point(const struct etm_reader *reader, const struct etm_unit *unit)
{
    enum { TRACE_INFO = 1, HAS_SPECULATION = 4 };
    const uint8_t *sync, *end = reader->data + reader->size;
    size_t size = etm_sync_packet(unit, &sync);
    const uint8_t *found = memmem(reader->data, reader->size, sync, size);
    if (!found || !etm_is_v4(unit))
        return found;
    /* OpenCSD cannot start while earlier elements are still speculative. */
    found += size;
    return end - found >= 2 && found[0] == TRACE_INFO && !(found[1] & HAS_SPECULATION);
}

static ocsd_datapath_resp_t note_timestamp(const void *context, ocsd_trc_index_t packet, uint8_t id,
                                           const ocsd_generic_trace_elem *element)
{
    struct piece *piece = (struct piece *)context;
    (void)packet, (void)id;
    if (element->elem_type == OCSD_GEN_TRC_ELEM_TIMESTAMP && (piece->start || !piece->tsc))
        piece->tsc = MAX_OF(piece->tsc, element->timestamp);
    return OCSD_RESP_CONT;
}

/* The last timestamp before the piece, or the first one of a stretch. */
static bool find_time(const struct piece *planned, uint64_t *tsc, struct error *error)
{
    const struct etm_stretch *settings = etm_stretch_of(planned->buffer, planned->stretch);
    if (!settings || !planned->stretch->size || !etm_has_timestamps(&settings->unit))
        return true;
    struct piece timed = *planned, *piece = &timed;
    piece->tsc = 0;
    struct etm_tree tree = {
        .unit = &settings->unit, .context = piece, .on_element = note_timestamp};
    if (!etm_tree_open(&tree, error))
        return false;
    struct etm_reader reader;
    start_reading(&reader, piece);
    bool ok = true;
    while (ok && !etm_reader_done(&reader) &&
           (piece->start ? reader.position < piece->start
                         : !piece->tsc && tree.index < WARM_UP_BYTES)) {
        ok = etm_reader_step(&reader, error);
        if (ok)
            etm_tree_feed(&tree, &reader);
    }
    etm_tree_finish(&tree);
    etm_tree_close(&tree);
    *tsc = piece->tsc;
    return ok;
}

static bool plan(const struct trace_buffer *buffer, const struct stretch *stretch,
                 uint64_t piece_bytes, struct piece_list *pieces, struct error *error)
{
    const struct etm_stretch *settings = etm_stretch_of(buffer, stretch);
    struct piece piece = {.buffer = buffer,
                          .stretch = stretch,
                          .end = stretch->size,
                          .tsc = settings ? settings->order : 0};
    vec_push(pieces, piece);
    if (!settings || stretch->size <= piece_bytes)
        return true;
    const struct etm_unit *unit = &settings->unit;
    struct etm_reader reader;
    start_reading(&reader, &piece);
    bool warming_up = false;
    for (uint64_t bytes = 0; !etm_reader_done(&reader);) {
        struct etm_mark mark = reader.mark;
        if (!etm_reader_step(&reader, error))
            return false;
        bytes += reader.size;
        if (!warming_up && bytes >= piece_bytes && holds_sync_point(&reader, unit)) {
            piece.state[MARK_POSITION] = mark.position;
            piece.state[MARK_ID] = mark.id;
            warming_up = true;
            bytes = 0;
        } else if (warming_up && bytes >= WARM_UP_BYTES && !etm_reader_done(&reader)) {
            vec_last(pieces)->end = piece.start = reader.position;
            warming_up = false;
            vec_push(pieces, piece);
        }
    }
    return true;
}

static bool run(struct etm_flow *flow, const struct piece *piece, struct error *error)
{
    struct etm_reader reader;
    start_reading(&reader, piece);
    size_t past_border = 0;
    while (!etm_reader_done(&reader) && flow->phase != ETM_DONE) {
        if (reader.position == (flow->phase == ETM_WARMING_UP ? piece->start : piece->end)) {
            flow->near_border = true;
            past_border = 0;
        }
        if (!etm_reader_step(&reader, error))
            return false;
        etm_tree_feed(&flow->tree, &reader);
        past_border += reader.size;
        if (flow->near_border && past_border >= BORDER_BYTES)
            etm_flow_next_phase(flow);
    }
    if (flow->phase != ETM_DONE)
        etm_flow_finish(flow);
    return true;
}

static bool decode(const struct recording *recording, const struct piece *piece,
                   struct walker *walker, struct error *error)
{
    const struct stretch *stretch = piece->stretch;
    if (etm_stretch_of(piece->buffer, stretch)) {
        struct etm_flow flow;
        if (!etm_flow_open(&flow, recording, piece, walker, error))
            return false;
        bool ok = run(&flow, piece, error);
        etm_flow_close(&flow);
        if (!ok)
            return false;
    }
    if (stretch->loss && piece->end == stretch->size)
        walker_gap(walker, stretch->loss_kind, UNKNOWN, UNKNOWN, "%s", stretch->loss);
    return true;
}

const struct decoder etm_decoder = {plan, decode, find_time};
