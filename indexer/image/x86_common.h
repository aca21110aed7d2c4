/* The 64-bit instructions that compilers write most. Zydis takes ten times as long for them, and
 * disassembly is a good part of the work on a large program. */
#ifndef INDEXER_IMAGE_X86_COMMON_H
#define INDEXER_IMAGE_X86_COMMON_H

#include "indexer/image/instruction.h"

/* False for any other, and if there are fewer than MAX_INSTRUCTION_BYTES bytes. */
bool x86_decode_common(const uint8_t *code, size_t size, struct instruction *instruction);

#endif
