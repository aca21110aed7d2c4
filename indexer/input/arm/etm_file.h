/* Files that hold nothing but CoreSight trace, as in a snapshot or for --raw-etm. */
#ifndef INDEXER_INPUT_ARM_ETM_FILE_H
#define INDEXER_INPUT_ARM_ETM_FILE_H

#include "indexer/input/arm/etm_reader.h"
#include "indexer/input/arm/port.h"

struct etm_file {
    struct source source;
    enum etm_framing framing;
    struct port_start start;        /* ETM_PORT */
    struct etm_id_counts id_counts; /* empty without frames */
    bool described[TRACE_IDS];
};

/* Set the source and the framing first. Refuses a trace port's stream as ETM_FRAMES. */
bool etm_file_scan(struct etm_file *file, struct error *error);

bool etm_file_holds(const struct etm_file *file, const struct etm_unit *unit);

/* Adds the unit's trace as a buffer, which takes ownership of `name`. */
struct trace_buffer *etm_file_add_buffer(struct recording *recording, struct etm_file *file,
                                         const struct etm_unit *unit, char *name);

/* Warns of the trace IDs that no added buffer has. */
void etm_file_note_rest(struct recording *recording, const struct etm_file *file);

/* The trace ID with the most bytes. */
uint8_t etm_file_largest_source(const struct etm_file *file);

#endif
