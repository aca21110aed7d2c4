#include "indexer/decode/pt/packets.h"

enum { MAX_CYC_BYTES = 10 };

/* INTR, SMI, SIPI, INIT, VMEXIT, VMEXIT_INTR, SHUTDOWN and UINTR. */
#define INTERRUPTING_CFE_TYPES 0x176aU

static const uint8_t psb[PSB_BYTES] = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
                                       2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};

static uint64_t payload(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
    return value;
}

/* All outcomes of 1 to 6 branches, in the order of their packets. `bit` is the first branch's. */
#define TNT_1(first, bit) (first), (first) | (bit)
#define TNT_2(first, bit) TNT_1(first, (bit)*2), TNT_1((first) | (bit), (bit)*2)
#define TNT_3(first, bit) TNT_2(first, (bit)*2), TNT_2((first) | (bit), (bit)*2)
#define TNT_4(first, bit) TNT_3(first, (bit)*2), TNT_3((first) | (bit), (bit)*2)
#define TNT_5(first, bit) TNT_4(first, (bit)*2), TNT_4((first) | (bit), (bit)*2)
#define TNT_6(first, bit) TNT_5(first, (bit)*2), TNT_5((first) | (bit), (bit)*2)

const uint8_t short_tnt_outcomes[] = {NO_OUTCOMES, NO_OUTCOMES,  TNT_1(2, 1),  TNT_2(4, 1),
                                      TNT_3(8, 1), TNT_4(16, 1), TNT_5(32, 1), TNT_6(64, 1)};

/* Passes blocks in which no four aligned bytes can be a PSB's, many at once. */
static const uint8_t *skip_blocks_without_psb(const uint8_t *at, const uint8_t *end)
{
    typedef int32_t quads __attribute__((vector_size(16)));
    for (quads block[4]; end - at >= (ptrdiff_t)sizeof block; at += sizeof block) {
        memcpy(block, at, sizeof block);
        quads found =
            ((block[0] & 0x7f7f7f7f) == 0x02020202) | ((block[1] & 0x7f7f7f7f) == 0x02020202) |
            ((block[2] & 0x7f7f7f7f) == 0x02020202) | ((block[3] & 0x7f7f7f7f) == 0x02020202);
        uint64_t halves[2];
        memcpy(halves, &found, sizeof halves);
        if (unlikely(halves[0] | halves[1]))
            break;
    }
    return at;
}

/* Eight aligned bytes of any PSB are one of two words, which is much quicker than memmem(). */
const uint8_t *packet_find_psb(const uint8_t *start, const uint8_t *end)
{
    for (const uint8_t *word = start; end - (word = skip_blocks_without_psb(word, end)) >= 8;
         word += 8) {
        if (likely((payload(word, 8) & 0x7f7f7f7f7f7f7f7f) != 0x0202020202020202))
            continue;
        const uint8_t *from = word - MIN_OF(word - start, 7);
        const uint8_t *at = memmem(from, (size_t)MIN_OF(end - from, 7 + PSB_BYTES), psb, PSB_BYTES);
        /* The packet before it can end in the same two bytes. */
        while (at && end - at >= PSB_BYTES + 2 && !memcmp(at + PSB_BYTES, psb, 2))
            at += 2;
        if (at)
            return at;
    }
    return end;
}

static size_t as(struct packet *packet, enum packet_kind kind, size_t size)
{
    packet->kind = kind;
    return size;
}

static size_t as_event(struct packet *packet, enum event_kind event, uint64_t value, size_t size)
{
    packet->event = event;
    packet->value = value;
    return as(packet, PACKET_EVENT, size);
}

static size_t decode_tma(struct packet_reader *reader)
{
    const uint8_t *at = reader->at;
    if (at[4] || at[6] > 1)
        return reader->errata & SKZ84 ? 8 : 0;
    pt_clock_tma(&reader->clock, (uint16_t)payload(at + 2, 2), (uint16_t)payload(at + 5, 2));
    return 7;
}

/* Only time, power and their addresses can come between the items of a block. */
static bool ends_block_of_items(const struct packet *packet)
{
    if (packet->kind != PACKET_EVENT)
        return packet->kind != PACKET_FUP;
    return packet->event != EVENT_FREQUENCY && packet->event != EVENT_EXSTOP &&
           packet->event != EVENT_POWER_ENTRY && packet->event != EVENT_POWER_EXIT;
}

/* Each decoder returns the packet's size, or 0 if it is invalid. A packet that leaves the kind at
 * PACKET_END has been dealt with. */
static size_t decode_extended(struct packet_reader *reader, struct packet *packet)
{
    const uint8_t *at = reader->at;
    switch (at[1]) {
    case 0x23:
        return as(packet, PACKET_PSBEND, 2);
    case OPCODE_OVF:
        reader->last_ip = 0;
        return as(packet, PACKET_OVF, 2);
    case 0xa3: {
        uint64_t bits = payload(at + 2, 6);
        packet->value = NO_OUTCOMES;
        for (uint64_t rest = bits; rest > 1; rest >>= 1)
            packet->value = packet->value << 1 | (rest & 1);
        return bits > 1 ? as(packet, PACKET_TNT, 8) : bits * 8;
    }
    case 0x73:
        return decode_tma(reader);
    case 0x03:
        pt_clock_cbr(&reader->clock, at[2]);
        return as_event(packet, EVENT_FREQUENCY, at[2], 4);
    case 0x43:
        reader->in_guest = at[2] & 1;
        return as_event(packet, EVENT_PAGING, payload(at + 2, 6) >> 1 << 5, 8);
    case 0xc8:
        return as_event(packet, EVENT_VMCS, payload(at + 2, 5) << 12, 7);
    case 0x83:
        return as_event(packet, EVENT_TRACE_STOP, UNKNOWN, 2);
    case 0x62:
    case 0xe2:
        packet->has_fup = at[1] & 0x80;
        return as_event(packet, EVENT_EXSTOP, UNKNOWN, 2);
    case 0xc2:
        return as_event(packet, EVENT_MWAIT, payload(at + 2, 8), 10);
    case 0x22:
        return as_event(packet, EVENT_POWER_ENTRY, at[3], 4);
    case 0xa2:
        return as_event(packet, EVENT_POWER_EXIT, at[2], 7);
    case 0x12:
    case 0x32:
    case 0x92:
    case 0xb2: {
        size_t size = at[1] & 0x20 ? 8 : 4;
        packet->has_fup = at[1] & 0x80;
        return as_event(packet, EVENT_PTWRITE, payload(at + 2, size), 2 + size);
    }
    case 0xc3: /* MNT */
        return at[2] == 0x88 ? 11 : 0;
    case 0x53: /* EVD */
        reader->item_bytes = 0;
        return 11;
    case 0x63: /* BBP */
        reader->item_bytes = at[2] & 0x80 ? 5 : 9;
        return 3;
    case 0x33: /* BEP */
    case 0xb3:
        packet->has_fup = at[1] & 0x80;
        return as(packet, PACKET_OTHER, 2);
    case 0x13: /* CFE */
        packet->value = INTERRUPTING_CFE_TYPES >> (at[2] & 0x1f) & 1;
        packet->has_fup = at[2] & 0x80;
        return as(packet, PACKET_OTHER, 4);
    default:
        return 0;
    }
}

static size_t decode_cyc(struct packet_reader *reader)
{
    const uint8_t *at = reader->at;
    uint64_t cycles = *at >> 3;
    size_t size = 1;
    for (bool more = *at & 4; more; more = at[size++] & 1) {
        if (reader->errata & SKD007 && at[size] == OPCODE_EXTENDED && at[size + 1] == OPCODE_OVF)
            return size;
        if (size == MAX_CYC_BYTES)
            return 0;
        cycles |= (uint64_t)(at[size] >> 1) << (7 * size - 2);
    }
    pt_clock_cyc(&reader->clock, cycles);
    reader->timed = true;
    return size;
}

static size_t decode_ip(struct packet_reader *reader, struct packet *packet, enum packet_kind kind)
{
    size_t size = ip_packet_size(*reader->at);
    packet->value = UNKNOWN;
    if (size)
        packet->value = reader->last_ip = ip_packet_address(reader->at, reader->last_ip);
    return as(packet, kind, *reader->at >> 5 ? size : 1);
}

static size_t decode_mode(struct packet *packet, uint8_t mode)
{
    if (mode >> 5 == 1) {
        packet->value = mode & (TSX_INSIDE | TSX_ABORT);
        return as(packet, PACKET_MODE_TSX, 2);
    }
    packet->value = mode & 1 ? ISA_X86_64 : mode & 2 ? ISA_X86_32 : ISA_X86_16;
    return mode >> 5 ? 0 : as(packet, PACKET_MODE_EXEC, 2);
}

static size_t decode(struct packet_reader *reader, struct packet *packet)
{
    const uint8_t *at = reader->at;
    if (!*at)
        return 1;
    if (*at == OPCODE_EXTENDED)
        return decode_extended(reader, packet);
    if (reader->item_bytes && (*at & 7) == 4)
        return reader->item_bytes;
    if (!(*at & 1)) {
        packet->value = short_tnt_outcomes[*at >> 1];
        return as(packet, PACKET_TNT, 1);
    }
    if ((*at & 3) == 3)
        return decode_cyc(reader);
    switch (*at & 0x1f) {
    case OPCODE_TIP:
        return decode_ip(reader, packet, PACKET_TIP);
    case 0x11:
        return decode_ip(reader, packet, PACKET_PGE);
    case 0x01:
        return decode_ip(reader, packet, PACKET_PGD);
    case 0x1d:
        return decode_ip(reader, packet, PACKET_FUP);
    default:
        break;
    }
    if (*at == 0x99)
        return decode_mode(packet, at[1]);
    if (*at == 0xd9) { /* TRIG, with or without a count of instructions */
        packet->has_fup = at[1] & 0x80;
        return as(packet, packet->has_fup ? PACKET_OTHER : PACKET_END, at[1] & 0x40 ? 5 : 3);
    }
    size_t size = *at == OPCODE_MTC ? 2 : *at == 0x19 ? 8 : 0;
    if (!size || size > (size_t)(reader->next_psb - at))
        return size;
    if (*at == OPCODE_MTC)
        pt_clock_mtc(&reader->clock, at[1]);
    else
        pt_clock_tsc(&reader->clock, payload(at + 1, 7));
    reader->timed = true;
    return size;
}

static struct packet decode_psb(struct packet_reader *reader)
{
    const uint8_t *start = reader->at;
    bool whole = reader->end - start >= PSB_BYTES && !memcmp(start, psb, PSB_BYTES);
    if (!whole) /* the trace goes on past a piece that was cut for its size */
        return (struct packet){.start = start};
    reader->at += PSB_BYTES;
    reader->last_ip = 0;
    reader->item_bytes = 0;
    reader->next_psb = packet_find_psb(reader->at, reader->end);
    return (struct packet){.kind = PACKET_PSB, .start = start};
}

struct packet packet_next(struct packet_reader *reader)
{
    struct packet packet = {.start = reader->at};
    while (reader->at < reader->end) {
        packet.start = reader->at;
        if (reader->at == reader->next_psb)
            return decode_psb(reader);
        size_t size = decode(reader, &packet);
        if (!size || size > (size_t)(reader->next_psb - reader->at))
            return (struct packet){.kind = PACKET_BAD, .value = size, .start = reader->at};
        reader->at += size;
        if (packet.kind == PACKET_END)
            continue;
        if (ends_block_of_items(&packet))
            reader->item_bytes = 0;
        break;
    }
    return packet;
}

uint64_t packet_upcoming_stop_ip(struct packet_reader reader)
{
    for (;;) {
        struct packet packet = packet_next(&reader);
        if (packet.kind != PACKET_EVENT)
            return UNKNOWN;
        if (packet.event == EVENT_EXSTOP)
            return packet.has_fup && (packet = packet_next(&reader)).kind == PACKET_FUP
                       ? packet.value
                       : UNKNOWN;
    }
}
