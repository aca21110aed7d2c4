/* The errata of Intel PT, by Intel's numbers. docs/architecture.md says how each is met. */
#ifndef INDEXER_DECODE_PT_ERRATA_H
#define INDEXER_DECODE_PT_ERRATA_H

#include "indexer/input/recording.h"

enum pt_erratum {
    BDM70 = 1 << 0,  /* a PSB header names an address while tracing is disabled */
    BDM64 = 1 << 1,  /* a branch just before an abort has a wrong target */
    SKD007 = 1 << 2, /* an overflow cuts a CYC packet short */
    SKD022 = 1 << 3, /* a VM entry that ends tracing looks interrupted */
    SKD010 = 1 << 4, /* no FUP follows an overflow */
    SKL014 = 1 << 5, /* a direct branch out of a filter's range gives no address */
    APL12 = 1 << 6,  /* a FUP follows an overflow while tracing is disabled */
    APL11 = 1 << 7,  /* a TIP.PGD follows an overflow */
    SKZ84 = 1 << 8,  /* in a guest, a TMA packet is corrupt and a byte too long */
};

/* A set of enum pt_erratum; empty for a CPU that is not known. */
unsigned pt_errata_of(const struct pt_settings *settings);

#endif
