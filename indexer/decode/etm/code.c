#include "indexer/decode/etm/code.h"

#include <string.h>

#include "indexer/image/instruction.h"

enum { WORD_BYTES = 4 };

/* OpenCSD before 1.8 runs through branches newer than itself, so it gets older ones that go to the
 * same place. The store keeps the real bytes. */
static void replace_new_branches(uint8_t *code, size_t size)
{
    const uint32_t ret = 0xd65f03c0, eret = 0xd69f03e0, b_eq = 0x54000000;
    for (size_t at = 0; at + WORD_BYTES <= size; at += WORD_BYTES) {
        uint32_t word;
        memcpy(&word, code + at, sizeof word);
        if ((word & 0x7e000000) == 0x74000000) /* cb<cc>: its 9-bit distance, sign-extended */
            word = b_eq | (word & 0x3fe0) | (word & 0x2000 ? 0xffc000 : 0);
        else if ((word & 0xffc0001f) == 0x5500001f || (word & 0xfffffbe0) == 0xd65f0be0)
            word = ret; /* retaasppc, retaasppcr */
        else if ((word & 0xfffffbff) == 0xd6ff03e0)
            word = eret; /* texit */
        else
            continue;
        memcpy(code + at, &word, sizeof word);
    }
}

size_t etm_read_code(struct walker *walker, enum isa isa, uint64_t address, uint8_t *out,
                     size_t size)
{
    size_t got = walker_read(walker, address, out, size);
    if (isa == ISA_A64) {
        replace_new_branches(out, got);
    } else if (got >= 2 && got + 2 <= size) {
        /* It reads four bytes even for a final Thumb instruction of two. */
        memset(out + got, 0, 2);
        got += 2;
    }
    return got;
}

static bool read_instruction(struct walker *walker, enum isa isa, uint64_t address,
                             struct instruction *instruction)
{
    uint8_t code[WORD_BYTES];
    size_t size = walker_read(walker, address, code, sizeof code);
    return arm_decode(isa, address, code, size, instruction);
}

bool etm_passes_branch(struct walker *walker, enum isa isa, uint64_t start, uint64_t end)
{
    struct instruction instruction;
    for (uint64_t at = start; read_instruction(walker, isa, at, &instruction);) {
        at += instruction.size;
        if (at - start >= end - start)
            break;
        /* A system call is no waypoint, and may fail its condition unseen. */
        if (instruction.flow != FLOW_NEXT && instruction.class != CLASS_FAR_CALL)
            return true;
    }
    return false;
}

uint64_t etm_branch_target(struct walker *walker, enum isa isa, uint64_t address)
{
    struct instruction branch;
    if (!read_instruction(walker, isa, address, &branch) || branch.flow != FLOW_DIRECT)
        return UNKNOWN;
    return ((uint32_t)address + branch.size + (uint32_t)branch.displacement) |
           (branch.target_isa == ISA_THUMB);
}

bool etm_is_system_call(struct walker *walker, enum isa isa, uint64_t address)
{
    struct instruction instruction;
    return read_instruction(walker, isa, address, &instruction) &&
           instruction.class == CLASS_FAR_CALL;
}
