/* Makes up an A64 or Thumb program, runs it, and traces it as ETMv4 or ETE. Every choice, of the
 * trace unit, the code, the path and the packets, comes from the given bytes, and every trace is
 * valid. It shares no code with the decoders. */
#ifndef TESTS_UNIT_ETM_MACHINE_H
#define TESTS_UNIT_ETM_MACHINE_H

#include "indexer/options.h"
#include "store/base/bytes.h"

enum { ETM_CODE_ADDRESS = 0x1ff00 };

struct etm_executed {
    uint64_t ip;
    uint32_t depth; /* calls and exceptions that are open */
};

struct etm_run {
    struct buffer code, trace;
    vec(struct etm_executed) executed;
    unsigned overflows, timestamps;
    bool suits_opencsd; /* it has nothing that OpenCSD 1.3.3 gets wrong */

    const char *protocol, *core;
    char *registers[6];
};

/* Runs until the choices are used up. */
struct etm_run etm_machine_run(struct bytes choices);
void etm_run_free(struct etm_run *run);

/* Fills in what describes the trace unit. */
void etm_run_describe(const struct etm_run *run, struct index_options *options);

#endif
