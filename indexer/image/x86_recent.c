#include "indexer/image/x86_recent.h"

#include "store/base/bytes.h"

enum { ESCAPE = 0x0f, VEX3 = 0xc4, VEX2 = 0xc5, EVEX = 0x62, REX2 = 0xd5, NO_SUCH_MAP = 0xff };

static bool is_among(uint8_t byte, const char *set)
{
    return byte && strchr(set, byte);
}

/* Takes the ModRM byte, with the address that it announces. */
static uint8_t take_operand(struct bytes *code)
{
    uint8_t modrm = bytes_u8(code);
    unsigned mode = modrm >> 6, base = modrm & 7;
    if (mode != 3 && base == 4)
        base = bytes_u8(code) & 7;
    bytes_take(code, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
    return modrm;
}

/* Map 4 holds the old integer instructions, as APX extends them. */
static size_t integer_immediate_size(uint8_t opcode, uint8_t modrm, bool is_16_bit)
{
    bool is_test = (modrm >> 3 & 7) < 2;
    if (opcode == 0x69 || opcode == 0x81 || (opcode == 0xf7 && is_test))
        return is_16_bit ? 2 : 4;
    return is_among(opcode, "\x24\x2c\x6b\x80\x83\xc0\xc1") || (opcode == 0xf6 && is_test);
}

static size_t immediate_size(unsigned map, uint8_t opcode)
{
    static const uint8_t by_map[] = {NO_SUCH_MAP, 0, 0, 1, NO_SUCH_MAP, 0, 0, 4};
    if (map == 1)
        return is_among(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6");
    return map < sizeof by_map ? by_map[map] : NO_SUCH_MAP;
}

/* No VEX or EVEX instruction is a branch, and all but VZEROUPPER have a ModRM byte. */
static enum recent_form take_vector_form(struct bytes *code, uint8_t prefix, enum isa isa)
{
    uint8_t first = bytes_u8(code);
    if (isa != ISA_X86_64 && first < 0xc0) /* LES, LDS or BOUND */
        return RECENT_UNKNOWN;
    unsigned map = prefix == VEX2 ? 1 : first & (prefix == EVEX ? 7U : 31U);
    uint8_t second = prefix == VEX2 ? first : bytes_u8(code);
    bytes_take(code, prefix == EVEX);
    uint8_t opcode = bytes_u8(code);
    uint8_t modrm = take_operand(code);
    size_t immediate = prefix == EVEX && map == 4
                           ? integer_immediate_size(opcode, modrm, (second & 0x83) == 1)
                           : immediate_size(map, opcode);
    bytes_take(code, immediate);
    return RECENT_PLAIN;
}

/* New instructions without VEX fill the holes of the system groups and the three-byte maps. */
static enum recent_form take_escaped_form(struct bytes *code, bool repeated)
{
    uint8_t opcode = bytes_u8(code);
    bool three_bytes = opcode == 0x38 || opcode == 0x3a;
    if (!three_bytes && opcode > 1 && opcode != 0xae && opcode != 0xc7)
        return RECENT_UNKNOWN;
    bytes_take(code, three_bytes);
    uint8_t modrm = take_operand(code);
    bytes_take(code, opcode == 0x3a);
    return repeated && opcode == 1 && modrm == 0xca ? RECENT_FAR_RETURN : RECENT_PLAIN;
}

static struct recent_instruction respell(const uint8_t *start, struct bytes code)
{
    size_t prefixes = (size_t)(code.at - start) - 1;
    uint8_t payload = bytes_u8(&code);
    bool escaped = payload & 0x80;
    if (!bytes_left(&code))
        return (struct recent_instruction){0};
    if (!escaped && *code.at == 0xa1 && !(payload & 8))
        return bytes_take(&code, 9)
                   ? (struct recent_instruction){.form = RECENT_ABSOLUTE_JUMP,
                                                 .size = (uint8_t)(code.at - start)}
                   : (struct recent_instruction){0};
    struct recent_instruction made = {.form = RECENT_RESPELLED, .saved = !escaped};
    memcpy(made.spelling, start, prefixes);
    made.spelling[prefixes] = 0x40 | (payload & 15);
    made.spelling[prefixes + 1] = ESCAPE;
    memcpy(made.spelling + prefixes + 1 + escaped, code.at, bytes_left(&code));
    made.size = (uint8_t)(code.end - start - made.saved);
    return made;
}

struct recent_instruction x86_decode_recent(enum isa isa, const uint8_t *start, size_t size)
{
    struct bytes code = bytes_of(start, MIN_OF(size, (size_t)MAX_INSTRUCTION_BYTES));
    bool repeated = false, short_addresses = isa == ISA_X86_16;
    uint8_t byte;
    while (is_among(byte = bytes_u8(&code), "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3")) {
        repeated |= byte == 0xf2 || byte == 0xf3;
        short_addresses |= byte == 0x67 && isa == ISA_X86_32;
    }
    if (isa == ISA_X86_64 && byte == REX2)
        return respell(start, code);
    enum recent_form form = RECENT_UNKNOWN;
    if (byte == VEX2 || byte == VEX3 || byte == EVEX)
        form = take_vector_form(&code, byte, isa);
    else if ((isa == ISA_X86_64 && byte >> 4 == 4 ? bytes_u8(&code) : byte) == ESCAPE)
        form = take_escaped_form(&code, repeated);
    return (struct recent_instruction){.form =
                                           code.overrun || short_addresses ? RECENT_UNKNOWN : form,
                                       .size = (uint8_t)(code.at - start)};
}
