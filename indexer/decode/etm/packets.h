/* The packets of ETMv4 and ETE instruction trace. */
#ifndef INDEXER_DECODE_ETM_PACKETS_H
#define INDEXER_DECODE_ETM_PACKETS_H

#include "indexer/input/arm/etm_reader.h"
#include "store/base/bytes.h"

enum {
    ETM_FIRST_ATOMS_HEADER = 0xc0,
    ETM_ADDRESS_HEADER = 0x90,
    ETM_LONGEST_PACKET = 64,
    /* Atoms are a queue of bits under a leading 1, the oldest in bit 0. */
    ETM_NO_ATOMS = 1,
    /* Instructions are aligned, so bit 0 of an address is free to mark Thumb code. */
    ETM_THUMB_BIT = 1,
};

enum etm_packet_kind {
    /* These can be speculative. */
    ETM_ATOMS,
    ETM_EXCEPTION,      /* value: its number; the address is its return address */
    ETM_SOURCE_ADDRESS, /* of the next branch that is taken */
    ETM_UNKNOWN_PATH,   /* a Q element; value: instructions, or 0 */
    ETM_EXCEPTION_RETURN,
    ETM_FUNCTION_RETURN,
    ETM_TX_BEGIN,
    ETM_UNSEEN, /* stands for elements from before the sync point */
    /* These belong to the element before, and are cancelled with it. */
    ETM_ADDRESS, /* or a context, or both */
    ETM_TRACE_INFO,
    ETM_TRACE_ON,
    ETM_TX_COMMIT,
    ETM_TX_ABORT,
    /* These always hold. */
    ETM_TIMESTAMP,
    ETM_CYCLES,
    ETM_EVENT,
    ETM_INSTRUMENTATION,
    ETM_NOTHING, /* but perhaps a commit or a cancel */
    /* After these, the trace goes on at the next sync packet. */
    ETM_OVERFLOW,
    ETM_DISCARD,
    ETM_BAD_PACKET,
};

/* The IDs and the level are UNKNOWN where the trace does not give them. */
struct etm_context {
    uint64_t context_id, vmid;
    uint64_t level; /* as EVENT_EXCEPTION_LEVEL has it */
};

struct etm_packet {
    enum etm_packet_kind kind;
    uint32_t atoms;
    uint32_t elements; /* that commits and cancels count */
    uint32_t commit, cancel;
    bool mispredict;
    bool has_context, is_64_bit;
    bool address_is_target; /* an exception struck right at the last branch's target */
    bool in_transaction;    /* at a trace info */
    uint64_t value;
    uint64_t address; /* or UNKNOWN */
    struct etm_context context;
};

/* What packets are compressed against. A copy can read ahead. */
struct etm_parser {
    const uint8_t *at, *end; /* ETM_LONGEST_PACKET zeros follow the end */
    uint64_t addresses[3];   /* the newest first */
    uint64_t timestamp;
    const struct etm_unit *unit;
    uint32_t cycle_threshold;
    bool has_info;
    bool is_32_bit;
    bool drops_timestamps; /* until a marker says which branch they date */
};

/* A parser with the bytes that it reads. */
struct etm_packets {
    struct etm_parser parser;
    uint8_t bytes[ETM_LONGEST_PACKET + ETM_MAX_STEP_BYTES + ETM_LONGEST_PACKET];
};

/* Right after a sync packet. */
void etm_packets_start(struct etm_packets *packets, const struct etm_unit *unit);

/* Adds bytes after the packet that the last ones left incomplete. */
void etm_packets_add(struct etm_packets *packets, const uint8_t *bytes, size_t size);

/* False if no whole packet is left. */
bool etm_parse(struct etm_parser *parser, struct etm_packet *packet);

extern const uint32_t etm_atoms_by_header[0x100 - ETM_FIRST_ATOMS_HEADER];

static inline uint32_t etm_atoms(uint8_t header)
{
    return etm_atoms_by_header[header - ETM_FIRST_ATOMS_HEADER];
}

static inline uint32_t etm_atom_count(uint32_t atoms)
{
    return 31 - (uint32_t)__builtin_clz(atoms);
}

/* The low half of an address packet's header. Other packets embed the same forms. */
enum etm_address_form {
    ETM_LAST_REPEAT = 2,
    ETM_SHORT = 5,
    ETM_SHORT_THUMB,
    ETM_LONG_32 = 10,
    ETM_LONG_32_THUMB,
    ETM_LONG_64 = 13,
    ETM_LONG_64_THUMB,
};

/* Reads the address at `at` without remembering it. Returns its end, or NULL for no such form. */
HOT const uint8_t *etm_read_address(const struct etm_parser *parser, const uint8_t *at,
                                    unsigned form, uint64_t *address)
{
    if (form <= ETM_LAST_REPEAT) {
        *address = parser->addresses[form];
        return at;
    }
    uint64_t bytes, last = parser->addresses[0];
    memcpy(&bytes, at, sizeof bytes);
    if (likely(form == ETM_SHORT || form == ETM_SHORT_THUMB)) {
        unsigned thumb = form - ETM_SHORT, more = bytes >> 7 & 1, shift = 2 - thumb;
        uint64_t bits = (bytes & 0x7f) | (bytes >> 1 & 0x7f80 & -(uint64_t)more);
        *address = (last & UINT64_MAX << (7 + 8 * more + shift)) | bits << shift | thumb;
        return at + 1 + more;
    }
    bool is_long = form == ETM_LONG_64 || form == ETM_LONG_64_THUMB;
    if (!is_long && form != ETM_LONG_32 && form != ETM_LONG_32_THUMB)
        return NULL;
    uint64_t low = form == ETM_LONG_32_THUMB || form == ETM_LONG_64_THUMB
                       ? (bytes & 0x7f) << 1 | (bytes & 0xff00) | ETM_THUMB_BIT
                       : (bytes & 0x7f) << 2 | (bytes & 0x7f00) << 1;
    uint64_t high = is_long ? bytes : parser->is_32_bit ? 0 : last;
    *address = high >> 32 << 32 | (bytes & 0xffff0000) | low;
    return at + (is_long ? 8 : 4);
}

HOT void etm_remember_address(struct etm_parser *parser, uint64_t address)
{
    parser->addresses[2] = parser->addresses[1];
    parser->addresses[1] = parser->addresses[0];
    parser->addresses[0] = address;
}

#endif
