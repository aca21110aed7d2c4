/* Builds Intel PT with libipt's encoder, and indexes it with a chosen decoder. */
#ifndef TESTS_UNIT_PT_TRACE_H
#define TESTS_UNIT_PT_TRACE_H

#include "tests/unit/indexed.h"

enum { CODE_ADDRESS = 0x1000 };

/* Appends packets given as words, with numbers in hex:
 *   psb psbend ovf stop    mode=16|32|64    tsx=begin|commit|abort    tnt=0110 (long past six)
 *   tip=IP pge=IP pgd=IP fup=IP (without =IP: suppressed)    pip=CR3    ptw=N (with a FUP: ptwip=N)
 *   tsc=N tma=CTC mtc=N cyc=N cbr=N    exstop mwait=N pwre=N pwrx=N    byte=N (as it is) */
void pt_append(struct buffer *trace, const char *words);

/* Indexes trace of CPU 6/85/4, with MTC period 3, TSC:CTC 100 and nominal ratio 24, over code at
 * CODE_ADDRESS. Returns the store's path, which lasts until the next call. */
const char *pt_index(const struct buffer *trace, const struct buffer *code,
                     enum decoder_choice decoder);

#endif
