/* The code that OpenCSD reads, and checks of its ranges against that code. */
#ifndef INDEXER_DECODE_ETM_CODE_H
#define INDEXER_DECODE_ETM_CODE_H

#include "indexer/decode/walker.h"

/* Like walker_read(), but the bytes are adapted to what OpenCSD can follow. */
size_t etm_read_code(struct walker *walker, enum isa isa, uint64_t address, uint8_t *out,
                     size_t size);

/* Whether a branch lies in [start, end) before the last instruction. */
bool etm_passes_branch(struct walker *walker, enum isa isa, uint64_t start, uint64_t end);

/* Where a branch of 32-bit code leads, with bit 0 set for Thumb; UNKNOWN if it is indirect. */
uint64_t etm_branch_target(struct walker *walker, enum isa isa, uint64_t address);

bool etm_is_system_call(struct walker *walker, enum isa isa, uint64_t address);

#endif
