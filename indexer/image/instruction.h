/* The length and control flow of one machine instruction. Thread-safe. */
#ifndef INDEXER_IMAGE_INSTRUCTION_H
#define INDEXER_IMAGE_INSTRUCTION_H

#include <stddef.h>

#include "store/model.h"

/* What a trace can say at an instruction that is no branch. */
enum binding {
    BINDS_NOTHING,
    BINDS_CONTEXT,   /* x86: a PIP packet, or the end of tracing */
    BINDS_ATOM,      /* Arm: isb and tstart */
    BINDS_WAIT_ATOM, /* Arm: wfi and wfe, which only some trace units give an atom */
};

struct instruction {
    int32_t displacement; /* FLOW_DIRECT: the target's distance from the instruction's end */
    uint8_t size, class, flow, target_isa, binding;
    bool conditional;
    bool ends_block; /* a branch, or an instruction that trace packets bind to */
};

/* `offset` is the instruction's place in its module; only its alignment matters (Thumb BLX).
 * False if the bytes are no instruction, or too few. */
bool x86_decode(enum isa isa, const uint8_t *code, size_t size, struct instruction *instruction);
bool arm_decode(enum isa isa, uint64_t offset, const uint8_t *code, size_t size,
                struct instruction *instruction);

/* As x86_decode(), for only what Zydis knows. */
bool x86_decode_with_zydis(enum isa isa, const uint8_t *code, size_t size,
                           struct instruction *instruction);

/* For each Thumb instruction of a run in turn: makes a branch conditional if an IT instruction
 * covers it. `*covered` starts at 0. */
void thumb_follow_it(uint8_t *covered, const uint8_t *code, struct instruction *instruction);

static inline uint8_t isa_alignment(enum isa isa)
{
    return isa < ISA_A64 ? 1 : isa == ISA_THUMB ? 2 : 4;
}

static inline bool instruction_decode(enum isa isa, uint64_t offset, const uint8_t *code,
                                      size_t size, struct instruction *instruction)
{
    return isa < ISA_A64 ? x86_decode(isa, code, size, instruction)
                         : arm_decode(isa, offset, code, size, instruction);
}

#endif
