/* Cuts CoreSight trace into pieces. A sync packet does not restate everything at once: branches can
 * come between it and the next address. So a piece starts decoding at a sync point well before its
 * start, and takes over from its neighbour once both know the same. */
#ifndef INDEXER_DECODE_ETM_PLAN_H
#define INDEXER_DECODE_ETM_PLAN_H

#include "indexer/decode/decoder.h"
#include "indexer/input/arm/etm_reader.h"

/* As in struct decoder. Only ETMv3 and PTM need the second. */
bool etm_plan(const struct trace_buffer *buffer, const struct stretch *stretch,
              uint64_t piece_bytes, struct piece_list *pieces, struct error *error);
bool etm_find_time(const struct piece *piece, uint64_t *tsc, struct error *error);

/* Where the piece's decoding starts. */
void etm_start_reading(struct etm_reader *reader, const struct piece *piece);

#endif
