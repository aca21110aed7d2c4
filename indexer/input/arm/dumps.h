/* The memory dumps of a snapshot's cores. */
#ifndef INDEXER_INPUT_ARM_DUMPS_H
#define INDEXER_INPUT_ARM_DUMPS_H

#include "indexer/input/arm/ini_file.h"
#include "store/base/map.h"

struct dumps {
    struct recording *recording;
    vec(struct region) extras; /* from --elf and --bin */
    struct map modules;        /* so that cores share them */
};

/* Maps --elf and --bin for all cores. Release the dumps whether or not this succeeds. */
bool dumps_start(struct dumps *dumps, struct recording *recording,
                 const struct index_options *options, struct error *error);
void dumps_free(struct dumps *dumps);

/* Maps the [dump] sections of a core's file. Where --elf covers a dump, the bytes are the dump's,
 * since code gets patched at run time, and the names are the ELF file's. */
bool dumps_map_core(struct dumps *dumps, const struct ini_file *core, int32_t space,
                    struct error *error);

#endif
