/* Intel PT packets. Timing packets go straight to the clock, and padding is skipped. */
#ifndef INDEXER_DECODE_PT_PACKETS_H
#define INDEXER_DECODE_PT_PACKETS_H

#include <string.h>

#include "indexer/decode/pt/clock.h"
#include "indexer/decode/pt/errata.h"

enum {
    PSB_BYTES = 16,
    /* Trace in memory is followed by this many zeros, for reads of whole words. */
    TRACE_PADDING = 32,
    OPCODE_EXTENDED = 0x02,
    OPCODE_OVF = 0xf3, /* after OPCODE_EXTENDED */
    OPCODE_MTC = 0x59,
    OPCODE_TIP = 0x0d, /* in the low five bits */
};

/* Outcomes are kept with the next in bit 0, and a 1 after the last. */
enum { NO_OUTCOMES = 1 };

enum packet_kind {
    PACKET_END,
    PACKET_BAD,
    PACKET_TNT,
    PACKET_TIP,
    PACKET_PGE,
    PACKET_PGD,
    PACKET_FUP,
    PACKET_PSB,
    PACKET_PSBEND,
    PACKET_OVF,
    PACKET_MODE_EXEC,
    PACKET_MODE_TSX,
    PACKET_EVENT, /* any packet that is simply an event */
    PACKET_OTHER, /* of no use, but its FUP must not be taken for an interrupt unless `value` */
};

enum { TSX_INSIDE = 1, TSX_ABORT = 2 };

struct packet {
    enum packet_kind kind;
    enum event_kind event;
    bool has_fup;   /* the next FUP belongs to it */
    uint64_t value; /* outcomes, an address (UNKNOWN if suppressed), an ISA, or a payload */
    const uint8_t *start;
};

/* A copy can look ahead. */
struct packet_reader {
    const uint8_t *at, *end;
    const uint8_t *next_psb; /* or `end`; no packet reaches into it, however damaged */
    uint64_t last_ip;
    bool timed;         /* the clock has moved since this was cleared */
    bool in_guest;      /* by the last PIP packet */
    uint8_t item_bytes; /* inside a block of PEBS data, whose items look like TNT packets; else 0 */
    unsigned errata;
    struct pt_clock clock;
};

struct packet packet_next(struct packet_reader *reader);

/* MWAIT and PWRE packets share the FUP of the EXSTOP packet after them. UNKNOWN without one. */
uint64_t packet_upcoming_stop_ip(struct packet_reader reader);

/* The first PSB that lies whole in [start, end), or else `end`. */
const uint8_t *packet_find_psb(const uint8_t *start, const uint8_t *end);

/* By the top seven bits of a short TNT packet, which has them in the opposite order. */
extern const uint8_t short_tnt_outcomes[128] __attribute__((visibility("hidden")));

static inline unsigned outcome_count(uint64_t outcomes)
{
    return 63U ^ (unsigned)__builtin_clzll(outcomes);
}

/* By the top three bits of an IP packet: its size; 0 if it has no address or is reserved. */
static inline size_t ip_packet_size(size_t opcode)
{
    static const uint8_t sizes[8] = {0, 3, 5, 7, 7, 0, 9, 0};
    return sizes[opcode >> 5];
}

static inline uint64_t ip_packet_address(const uint8_t *packet, uint64_t last_ip)
{
    enum { WHOLE_ADDRESS = 6 };
    static const uint64_t given[8] = {0, 0xffff, 0xffffffff, UINT64_MAX, 0xffffffffffff};
    uint64_t payload;
    memcpy(&payload, packet + 1, sizeof payload);
    size_t form = *packet >> 5;
    if (unlikely(form == WHOLE_ADDRESS))
        return payload;
    uint64_t sign_extended = (uint64_t)((int64_t)(payload << 16) >> 16);
    return last_ip ^ ((last_ip ^ sign_extended) & given[form]);
}

#endif
