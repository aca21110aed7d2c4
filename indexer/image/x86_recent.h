/* Instructions that are newer than Zydis. Their length and kind follow from the form of their
 * encoding, which is all that a path needs. */
#ifndef INDEXER_IMAGE_X86_RECENT_H
#define INDEXER_IMAGE_X86_RECENT_H

#include "indexer/image/instruction.h"

enum recent_form {
    RECENT_UNKNOWN,
    RECENT_PLAIN,
    RECENT_FAR_RETURN,    /* ERETS and ERETU */
    RECENT_ABSOLUTE_JUMP, /* JMPABS */
    RECENT_RESPELLED,     /* a REX2 prefix before an old instruction */
};

struct recent_instruction {
    enum recent_form form;
    uint8_t size;
    /* RECENT_RESPELLED: the same with a REX prefix, which is `saved` bytes shorter, and of which
     * `size` bytes are there. */
    uint8_t saved;
    uint8_t spelling[MAX_INSTRUCTION_BYTES];
};

struct recent_instruction x86_decode_recent(enum isa isa, const uint8_t *start, size_t size);

#endif
