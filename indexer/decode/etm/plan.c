#include "indexer/decode/etm/plan.h"

#include "indexer/decode/etm/packets.h"
#include "indexer/decode/etm/tree.h"

/* In bytes of the source itself. */
enum { WARM_UP_BYTES = 8 << 10 };

enum { MARK_POSITION, MARK_ID };

/* Finds the last timestamp before a piece, or the first one of a stretch. */
struct time_search {
    struct etm_tree tree; /* first, for a stream to take as its decoder */
    const struct piece *piece;
    uint64_t tsc;
    struct etm_packets packets;
};

void etm_start_reading(struct etm_reader *reader, const struct piece *piece)
{
    etm_reader_start(
        reader, piece->buffer, piece->stretch, etm_stretch_of(piece->buffer, piece->stretch),
        (struct etm_mark){piece->state[MARK_POSITION], (uint8_t)piece->state[MARK_ID]});
}

static void note_timestamp(struct time_search *search, uint64_t timestamp)
{
    if (search->piece->start || !search->tsc)
        search->tsc = MAX_OF(search->tsc, timestamp);
}

static void see_element(struct etm_tree *tree, const ocsd_generic_trace_elem *element)
{
    if (element->elem_type == OCSD_GEN_TRC_ELEM_TIMESTAMP)
        note_timestamp((struct time_search *)tree, element->timestamp);
}

static void start_packets(void *decoder)
{
    struct time_search *search = decoder;
    etm_packets_start(&search->packets, search->tree.unit);
}

static enum etm_break see_packets(void *decoder, const uint8_t *bytes, size_t size, size_t *unused)
{
    struct time_search *search = decoder;
    struct etm_parser *parser = &search->packets.parser;
    etm_packets_add(&search->packets, bytes, size);
    for (struct etm_packet packet; etm_parse(parser, &packet);) {
        if (packet.kind == ETM_TIMESTAMP)
            note_timestamp(search, packet.value);
        if (packet.kind >= ETM_OVERFLOW || (search->tsc && !search->piece->start)) {
            *unused = (size_t)(parser->end - parser->at);
            return ETM_BAD_STREAM;
        }
    }
    return ETM_NO_BREAK;
}

static void finish_packets(void *decoder)
{
    (void)decoder;
}

static bool search_time(struct time_search *search, const struct etm_packet_decoder *functions,
                        struct error *error)
{
    const struct piece *piece = search->piece;
    struct etm_stream stream = {search->tree.unit, functions, .decoder = search};
    struct etm_reader reader;
    etm_start_reading(&reader, piece);
    for (size_t bytes = 0;
         !etm_reader_done(&reader) &&
         (piece->start ? reader.position < piece->start : !search->tsc && bytes < WARM_UP_BYTES);
         bytes += stream.synced ? reader.size : 0) {
        if (!etm_reader_step(&reader, error))
            return false;
        etm_stream_feed(&stream, &reader);
    }
    etm_stream_finish(&stream);
    return true;
}

static const struct etm_unit *timed_unit(const struct piece *piece)
{
    const struct etm_stretch *settings = etm_stretch_of(piece->buffer, piece->stretch);
    return settings && piece->stretch->size && etm_has_timestamps(&settings->unit) ? &settings->unit
                                                                                   : NULL;
}

bool etm_find_time(const struct piece *piece, uint64_t *tsc, struct error *error)
{
    static const struct etm_tree_observer observer = {.on_element = see_element};
    const struct etm_unit *unit = timed_unit(piece);
    struct time_search search = {.piece = piece};
    if (!unit || etm_is_v4(unit))
        return true;
    if (!etm_tree_open(&search.tree, unit, &observer, error))
        return false;
    bool ok = search_time(&search, &etm_tree_functions, error);
    etm_tree_close(&search.tree);
    *tsc = search.tsc;
    return ok;
}

static bool add_piece(struct piece_list *pieces, struct piece piece, struct error *error)
{
    static const struct etm_packet_decoder functions = {start_packets, see_packets, finish_packets,
                                                        NULL};
    struct time_search search = {.tree.unit = timed_unit(&piece), .piece = &piece};
    if (search.tree.unit && etm_is_v4(search.tree.unit) && !search_time(&search, &functions, error))
        return false;
    piece.tsc = search.tsc ? search.tsc : piece.tsc;
    vec_push(pieces, piece);
    return true;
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

bool etm_plan(const struct trace_buffer *buffer, const struct stretch *stretch,
              uint64_t piece_bytes, struct piece_list *pieces, struct error *error)
{
    const struct etm_stretch *settings = etm_stretch_of(buffer, stretch);
    struct piece piece = {.buffer = buffer,
                          .stretch = stretch,
                          .end = stretch->size,
                          .tsc = settings ? settings->order : 0};
    if (!add_piece(pieces, piece, error))
        return false;
    if (!settings || stretch->size <= piece_bytes)
        return true;
    struct etm_reader reader;
    etm_start_reading(&reader, &piece);
    bool warming_up = false;
    for (uint64_t bytes = 0; !etm_reader_done(&reader);) {
        struct etm_mark mark = reader.mark;
        if (!etm_reader_step(&reader, error))
            return false;
        bytes += reader.size;
        if (!warming_up && bytes >= piece_bytes && holds_sync_point(&reader, &settings->unit)) {
            piece.state[MARK_POSITION] = mark.position;
            piece.state[MARK_ID] = mark.id;
            warming_up = true;
            bytes = 0;
        } else if (warming_up && bytes >= WARM_UP_BYTES && !etm_reader_done(&reader)) {
            vec_last(pieces)->end = piece.start = reader.position;
            warming_up = false;
            if (!add_piece(pieces, piece, error))
                return false;
        }
    }
    return true;
}
