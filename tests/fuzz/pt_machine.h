/* Makes up an x86-64 program, runs it, and traces it with libipt's encoder. Every choice, of the
 * code, the path and the packets, comes from a fuzzer's bytes, and every trace is valid. */
#ifndef TESTS_FUZZ_PT_MACHINE_H
#define TESTS_FUZZ_PT_MACHINE_H

#include "store/base/bytes.h"

enum { CODE_ADDRESS = 0x7fff00 };

/* The trace's timing, as --raw-pt takes it. */
#define MTC_PERIOD "3"
#define TSC_CTC_RATIO "200/2"
#define NOMINAL_RATIO "24"

struct pt_run {
    struct buffer code, trace;
    vec(uint64_t) addresses; /* of what it executed */
};

/* Runs until the choices are used up. */
struct pt_run pt_machine_run(struct bytes choices);
void pt_run_free(struct pt_run *run);

#endif
