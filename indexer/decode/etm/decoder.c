/* Decodes a piece of CoreSight trace, with tracedb's own decoder or with OpenCSD. */
#include "indexer/decode/etm/path.h"
#include "indexer/decode/etm/plan.h"
#include "indexer/decode/etm/reference.h"

/* In bytes of the source itself. */
enum { BORDER_BYTES = 4 << 10 };

enum method { FUSED, PLAIN, OPENCSD };

static bool run(struct etm_flow *flow, const struct etm_packet_decoder *functions, void *decoder,
                struct error *error)
{
    const struct piece *piece = flow->piece;
    struct etm_stream stream = {&flow->settings->unit, functions, .decoder = decoder};
    struct etm_reader reader;
    etm_start_reading(&reader, piece);
    size_t past_border = 0;
    while (!etm_reader_done(&reader) && flow->phase != ETM_DONE) {
        if (reader.position == (flow->phase == ETM_WARMING_UP ? piece->start : piece->end)) {
            flow->near_border = true;
            past_border = 0;
        }
        if (!etm_reader_step(&reader, error))
            return false;
        etm_stream_feed(&stream, &reader);
        past_border += reader.size;
        if (flow->near_border && past_border >= BORDER_BYTES)
            etm_flow_next_phase(flow);
    }
    if (flow->phase != ETM_DONE) {
        etm_stream_finish(&stream);
        etm_flow_finish(flow);
    }
    return true;
}

static bool run_own(struct etm_flow *flow, bool fused, struct error *error)
{
    struct etm_path path;
    flow->walker->decoded->on_fast_path = true;
    etm_path_open(&path, flow, fused);
    bool ok = run(flow, &etm_path_functions, &path, error);
    etm_path_close(&path);
    return ok;
}

static bool run_opencsd(struct etm_flow *flow, struct error *error)
{
    struct etm_reference reference;
    if (!etm_reference_open(&reference, flow, error))
        return false;
    bool ok = run(flow, &etm_tree_functions, &reference.tree, error);
    etm_tree_close(&reference.tree);
    return ok;
}

static bool decode(const struct recording *recording, const struct piece *piece,
                   struct walker *walker, enum method method, struct error *error)
{
    const struct stretch *stretch = piece->stretch;
    const struct etm_stretch *settings = etm_stretch_of(piece->buffer, stretch);
    if (settings) {
        struct etm_flow flow;
        etm_flow_open(&flow, recording, piece, walker);
        bool ok = method == OPENCSD || !etm_is_v4(&settings->unit)
                      ? run_opencsd(&flow, error)
                      : run_own(&flow, method == FUSED, error);
        etm_flow_close(&flow);
        if (!ok)
            return false;
    }
    if (stretch->loss && piece->end == stretch->size)
        walker_gap(walker, stretch->loss_kind, UNKNOWN, UNKNOWN, "%s", stretch->loss);
    return true;
}

static bool decode_fused(const struct recording *recording, const struct piece *piece,
                         struct walker *walker, struct error *error)
{
    return decode(recording, piece, walker, FUSED, error);
}

static bool decode_plainly(const struct recording *recording, const struct piece *piece,
                           struct walker *walker, struct error *error)
{
    return decode(recording, piece, walker, PLAIN, error);
}

static bool decode_with_opencsd(const struct recording *recording, const struct piece *piece,
                                struct walker *walker, struct error *error)
{
    return decode(recording, piece, walker, OPENCSD, error);
}

const struct decoder etm_decoder = {etm_plan, decode_fused, etm_find_time};
const struct decoder etm_plain_decoder = {etm_plan, decode_plainly, etm_find_time};
const struct decoder etm_reference_decoder = {etm_plan, decode_with_opencsd, etm_find_time};
