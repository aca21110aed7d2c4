/* What a user can ask of the indexer. Strings are as typed; the input that uses one parses it.
 * Lists end with NULL, and may be NULL. */
#ifndef INDEXER_OPTIONS_H
#define INDEXER_OPTIONS_H

#include "indexer/image/module.h"

enum input_kind { INPUT_BY_CONTENT, INPUT_RAW_PT, INPUT_RAW_ETM };

/* A reference decoder takes only its own protocol. The last is the usual decoder without its fused
 * loop, for tests to compare with. */
enum decoder_choice { DECODER_AUTO, DECODER_LIBIPT, DECODER_OPENCSD, DECODER_PLAIN };

struct index_options {
    const char *input; /* "-" is standard input */
    const char *output;
    enum input_kind kind;
    struct search_paths search;
    unsigned jobs; /* 0: one for each available core */
    bool force;
    enum decoder_choice decoder;
    bool no_code;
    const char *embed_source; /* a folder */

    const char *const *elf_files; /* FILE[:BIAS] */
    const char *const *bin_files; /* FILE:OFFSET:SIZE:ADDRESS */

    /* --raw-pt */
    const char *cpu;           /* FAMILY/MODEL/STEPPING */
    const char *mtc_period;    /* 0 to 15 */
    const char *tsc_ctc_ratio; /* EBX/EAX of CPUID 0x15 */
    const char *nominal_ratio;
    const char *const *filters; /* FIRST-LAST */
    /* Either raw input: ticks to nanoseconds, as SHIFT/MULT/ZERO or as a frequency. */
    const char *time_conv;
    const char *tsc_hz;

    /* --raw-etm */
    const char *etm_protocol;         /* etm4, ete, etm3 or ptm */
    const char *etm_core;             /* such as Cortex-A53 */
    const char *const *etm_registers; /* NAME=VALUE */
    bool etm_formatted;
    bool etm_tpiu; /* also for a snapshot's formatted buffers */
};

#endif
