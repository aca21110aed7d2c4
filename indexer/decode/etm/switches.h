/* Finds perf's switch records for the places where a trace of user space stops and starts. The
 * trace itself says which thread runs; the records add when it left the CPU. */
#ifndef INDEXER_DECODE_ETM_SWITCHES_H
#define INDEXER_DECODE_ETM_SWITCHES_H

#include "indexer/decode/decoder.h"

/* When a thread that was running at `tsc` left the CPU; UNKNOWN if not within the stretch. */
uint64_t etm_switch_out_time(const struct recording *recording, const struct piece *piece,
                             int32_t tid, uint64_t tsc);

/* Whether a thread whose trace starts the stretch at `tsc` has just come onto the CPU. */
bool etm_starts_with_switch(const struct recording *recording, const struct piece *piece,
                            int32_t tid, uint64_t tsc);

#endif
