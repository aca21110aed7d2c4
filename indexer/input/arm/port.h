/* Finds the frames in a capture of a trace port, which can start at any byte. */
#ifndef INDEXER_INPUT_ARM_PORT_H
#define INDEXER_INPUT_ARM_PORT_H

#include "indexer/input/input.h"

struct port_start {
    uint8_t offset;       /* of the first whole halfword: 0 or 1 */
    uint8_t missed_bytes; /* of the frame that it is in */
    bool unaligned;       /* no sync word tells `missed_bytes`, and the frames alone do not */
};

bool port_find_start(const struct source *source, struct port_start *start, struct error *error);

#endif
