/* A packet is parsed as if all of it were there, since zeros follow the data, and forgotten again
 * if it turns out to pass the end. */
#include "indexer/decode/etm/packets.h"

#define ATOMS(count, bits) (1U << (count) | (bits))
/* Taken branches, and then one more that is taken or not. */
#define RUN(n, last) ATOMS((n) + 4, ((1U << ((n) + 3)) - 1) | (last) << ((n) + 3))
#define RUNS(last)                                                                                \
    RUN(0, last), RUN(1, last), RUN(2, last), RUN(3, last), RUN(4, last), RUN(5, last),           \
        RUN(6, last), RUN(7, last), RUN(8, last), RUN(9, last), RUN(10, last), RUN(11, last),     \
        RUN(12, last), RUN(13, last), RUN(14, last), RUN(15, last), RUN(16, last), RUN(17, last), \
        RUN(18, last), RUN(19, last), RUN(20, last)

// clang-format off
const uint32_t etm_atoms_by_header[] = {
    RUNS(1U),
    ATOMS(5, 0x00), ATOMS(5, 0x0a), ATOMS(5, 0x15),
    ATOMS(2, 0), ATOMS(2, 1), ATOMS(2, 2), ATOMS(2, 3),
    ATOMS(4, 0xe), ATOMS(4, 0x0), ATOMS(4, 0xa), ATOMS(4, 0x5),
    RUNS(0U),
    ATOMS(5, 0x1e),
    ATOMS(1, 0), ATOMS(1, 1),
    ATOMS(3, 0), ATOMS(3, 1), ATOMS(3, 2), ATOMS(3, 3),
    ATOMS(3, 4), ATOMS(3, 5), ATOMS(3, 6), ATOMS(3, 7),
};
// clang-format on

enum {
    HEADER_IGNORE = 0x70,
    HEADER_CONTEXT = 0x81,
    SYNC_ZEROS = 11,
    ETE_TX_FAILURE = 0x18,
    SECURE_LEVEL = 0x10,
};

void etm_packets_start(struct etm_packets *packets, const struct etm_unit *unit)
{
    packets->parser = (struct etm_parser){.at = packets->bytes,
                                          .end = packets->bytes,
                                          .unit = unit,
                                          .drops_timestamps = etm_marks_timestamps(unit)};
}

void etm_packets_add(struct etm_packets *packets, const uint8_t *bytes, size_t size)
{
    struct etm_parser *parser = &packets->parser;
    size_t kept = (size_t)(parser->end - parser->at);
    memmove(packets->bytes, parser->at, kept);
    memcpy(packets->bytes + kept, bytes, size);
    memset(packets->bytes + kept + size, 0, ETM_LONGEST_PACKET);
    parser->at = packets->bytes;
    parser->end = packets->bytes + kept + size;
}

/* Seven bits a byte, for as long as the top bit is set. */
static uint32_t read_number(struct etm_parser *parser)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        value |= (uint32_t)(*parser->at & 0x7f) << shift;
        if (*parser->at++ < 0x80)
            break;
    }
    return value;
}

static uint64_t read_bytes(struct etm_parser *parser, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, parser->at, size);
    parser->at += size;
    return value;
}

static enum etm_packet_kind parse_extension(struct etm_parser *parser)
{
    uint8_t byte = *parser->at++;
    if (byte)
        return byte == 3 ? ETM_DISCARD : byte == 5 ? ETM_OVERFLOW : ETM_BAD_PACKET;
    for (unsigned zeros = 2; zeros < SYNC_ZEROS; zeros++)
        if (*parser->at++)
            return ETM_BAD_PACKET;
    return *parser->at++ == 0x80 ? ETM_NOTHING : ETM_BAD_PACKET;
}

static enum etm_packet_kind parse_trace_info(struct etm_parser *parser, struct etm_packet *packet)
{
    enum { INFO, KEY, SPECULATION, CYCLE_THRESHOLD, COMMIT_WINDOW, SECTIONS };
    uint32_t present = read_number(parser), sections[SECTIONS];
    for (unsigned i = 0; i < SECTIONS; i++)
        sections[i] = present >> i & 1 ? read_number(parser) : 0;
    if (!parser->has_info) {
        packet->in_transaction = sections[INFO] >> 6 & 1;
        packet->value = MIN_OF(sections[SPECULATION], etm_speculation_depth(parser->unit));
    }
    memset(parser->addresses, 0, sizeof parser->addresses);
    parser->timestamp = 0;
    parser->cycle_threshold = sections[CYCLE_THRESHOLD];
    parser->has_info = true;
    return ETM_TRACE_INFO;
}

static enum etm_packet_kind parse_timestamp(struct etm_parser *parser, uint8_t header,
                                            struct etm_packet *packet)
{
    for (unsigned shift = 0;; shift += 7) {
        uint64_t byte = *parser->at++, mask = shift == 56 ? 0xff : 0x7f;
        parser->timestamp = (parser->timestamp & ~(mask << shift)) | (byte & mask) << shift;
        if (byte <= mask)
            break;
    }
    if (header & 1) /* these cycles are part of the next count too */
        read_number(parser);
    packet->value = parser->timestamp;
    return parser->drops_timestamps ? ETM_NOTHING : ETM_TIMESTAMP;
}

static enum etm_packet_kind parse_cycles(struct etm_parser *parser, uint8_t header,
                                         struct etm_packet *packet)
{
    bool commits = etm_cycles_commit(parser->unit);
    uint32_t depth = etm_speculation_depth(parser->unit), commit;
    packet->value = parser->cycle_threshold;
    if (header >= 0x10) {
        commit = (header >> 2 & 3U) + 1;
        packet->value += header & 3U;
    } else if (header < 0x0e) {
        uint8_t byte = *parser->at++;
        commit = (byte >> 4U) + (header & 1 ? depth - 15 : 1);
        packet->value += byte & 0xfU;
    } else {
        commit = commits ? read_number(parser) : 0;
        packet->value = header & 1 ? 0 : packet->value + read_number(parser);
    }
    packet->commit = commits && depth ? commit : 0;
    return ETM_CYCLES;
}

static enum etm_packet_kind parse_cancel(struct etm_parser *parser, uint8_t header,
                                         struct etm_packet *packet)
{
    static const uint32_t atoms[] = {ETM_NO_ATOMS, ATOMS(1, 1), ATOMS(2, 3), ATOMS(1, 0)};
    packet->mispredict = header != 0x2e;
    if (header < 0x30) {
        packet->cancel = read_number(parser);
    } else {
        packet->atoms = atoms[header & (header < 0x38 ? 3 : 1)];
        packet->cancel = header < 0x38 ? header >> 2 & 1U : (header >> 1 & 3U) + 2;
    }
    if (!etm_speculation_depth(parser->unit))
        return ETM_BAD_PACKET;
    return packet->atoms == ETM_NO_ATOMS ? ETM_NOTHING : ETM_ATOMS;
}

static void parse_context(struct etm_parser *parser, struct etm_packet *packet)
{
    enum { NSE = 8, IS_64_BIT = 0x10, NON_SECURE = 0x20, HAS_VMID = 0x40, HAS_CONTEXT_ID = 0x80 };
    uint8_t info = *parser->at++;
    size_t vmid_bytes = info & HAS_VMID ? etm_vmid_bytes(parser->unit) : 0;
    size_t id_bytes = info & HAS_CONTEXT_ID ? etm_context_id_bytes(parser->unit) : 0;
    packet->has_context = true;
    packet->is_64_bit = info & IS_64_BIT;
    packet->context.level = (info & 3U) | (info & (NSE | NON_SECURE) ? 0 : SECURE_LEVEL);
    packet->context.vmid = vmid_bytes ? read_bytes(parser, vmid_bytes) : UNKNOWN;
    packet->context.context_id = id_bytes ? read_bytes(parser, id_bytes) : UNKNOWN;
    parser->is_32_bit = !packet->is_64_bit;
}

static bool parse_address(struct etm_parser *parser, unsigned form, struct etm_packet *packet)
{
    const uint8_t *end = etm_read_address(parser, parser->at, form, &packet->address);
    if (!end)
        return false;
    parser->at = end;
    etm_remember_address(parser, packet->address);
    return true;
}

static bool parse_address_packet(struct etm_parser *parser, uint8_t header,
                                 struct etm_packet *packet)
{
    if (header >> 4 == ETM_ADDRESS_HEADER >> 4)
        return parse_address(parser, header & 0xfU, packet);
    if (header >> 3 != HEADER_CONTEXT >> 3 ||
        !parse_address(parser, (header & 7U) + ETM_LONG_32 - 2, packet))
        return false;
    parse_context(parser, packet);
    return true;
}

/* The address that completes an exception or a Q element. */
static bool parse_following_address(struct etm_parser *parser, struct etm_packet *packet)
{
    if (*parser->at == HEADER_CONTEXT) {
        parser->at++;
        parse_context(parser, packet);
    }
    return parse_address_packet(parser, *parser->at++, packet);
}

static enum etm_packet_kind parse_exception(struct etm_parser *parser, struct etm_packet *packet)
{
    uint8_t info = *parser->at++;
    packet->value = info >> 1 & 0x1fU;
    if (info & 0x80)
        packet->value |= (*parser->at++ & 0x1fU) << 5;
    packet->address_is_target = (info & 0x41) == 0x40;
    bool is_ete = parser->unit->protocol == ETM_ETE;
    if (is_ete && *parser->at == HEADER_IGNORE)
        parser->at++;
    else if (!parse_following_address(parser, packet))
        return ETM_BAD_PACKET;
    if (is_ete && packet->address == UNKNOWN)
        etm_remember_address(parser, 0);
    return is_ete && packet->value == ETE_TX_FAILURE ? ETM_TX_ABORT : ETM_EXCEPTION;
}

static enum etm_packet_kind parse_q(struct etm_parser *parser, unsigned form,
                                    struct etm_packet *packet)
{
    enum { ONLY_COUNT = 0xc, EMPTY = 0xf };
    bool has_address = form < ONLY_COUNT;
    if (!etm_has_q_elements(parser->unit) ||
        (has_address ? !parse_address(parser, form, packet) : form != ONLY_COUNT && form != EMPTY))
        return ETM_BAD_PACKET;
    packet->value = form == EMPTY ? 0 : read_number(parser);
    return has_address || parse_following_address(parser, packet) ? ETM_UNKNOWN_PATH
                                                                  : ETM_BAD_PACKET;
}

static enum etm_packet_kind parse_source_address(struct etm_parser *parser, unsigned number,
                                                 struct etm_packet *packet)
{
    static const uint8_t forms[] = {0,           1,
                                    2,           3,
                                    ETM_SHORT,   ETM_SHORT_THUMB,
                                    ETM_LONG_32, ETM_LONG_32_THUMB,
                                    ETM_LONG_64, ETM_LONG_64_THUMB};
    return number < COUNT_OF(forms) && parse_address(parser, forms[number], packet)
               ? ETM_SOURCE_ADDRESS
               : ETM_BAD_PACKET;
}

static enum etm_packet_kind only_if(bool valid, enum etm_packet_kind kind)
{
    return valid ? kind : ETM_BAD_PACKET;
}

static enum etm_packet_kind parse_kind(struct etm_parser *parser, struct etm_packet *packet)
{
    const struct etm_unit *unit = parser->unit;
    bool is_ete = unit->protocol == ETM_ETE;
    uint8_t header = *parser->at++;
    switch (header) {
    case 0x00:
        return parse_extension(parser);
    case 0x01:
        return parse_trace_info(parser, packet);
    case 0x02 ... 0x03:
        return parse_timestamp(parser, header, packet);
    case 0x04:
        return ETM_TRACE_ON;
    case 0x05:
        return only_if(unit->profile == ETM_V8M, ETM_FUNCTION_RETURN);
    case 0x06:
        return parse_exception(parser, packet);
    case 0x07:
        return only_if(!is_ete, ETM_EXCEPTION_RETURN);
    case 0x09:
        if (!is_ete)
            return ETM_BAD_PACKET;
        packet->value = (parser->at++, read_bytes(parser, sizeof packet->value));
        return ETM_INSTRUMENTATION;
    case 0x0a:
        return only_if(is_ete, ETM_TX_BEGIN);
    case 0x0b:
        return only_if(is_ete, ETM_TX_COMMIT);
    case 0x0c ... 0x1f:
        return parse_cycles(parser, header, packet);
    case 0x2d:
        packet->commit = read_number(parser);
        return ETM_NOTHING;
    case 0x2e ... 0x3f:
        return parse_cancel(parser, header, packet);
    case HEADER_IGNORE:
        return only_if(etm_version(unit) >= 0x43, ETM_NOTHING);
    case 0x71 ... 0x7f:
        packet->value = header & 0xfU;
        return ETM_EVENT;
    case 0x80: /* the context is as before */
        return ETM_NOTHING;
    case HEADER_CONTEXT:
        parse_context(parser, packet);
        return ETM_ADDRESS;
    case 0x88: /* a timestamp's marker */
        parser->drops_timestamps = false;
        return only_if(etm_version(unit) >= 0x46, ETM_NOTHING);
    case 0xa0 ... 0xaf:
        return parse_q(parser, header & 0xfU, packet);
    case 0xb0 ... 0xbf:
        return is_ete ? parse_source_address(parser, header & 0xfU, packet) : ETM_BAD_PACKET;
    case ETM_FIRST_ATOMS_HEADER ... 0xff:
        packet->atoms = etm_atoms(header);
        return ETM_ATOMS;
    default:
        return only_if(parse_address_packet(parser, header, packet), ETM_ADDRESS);
    }
}

static uint32_t count_elements(const struct etm_unit *unit, const struct etm_packet *packet)
{
    switch (packet->kind) {
    case ETM_ATOMS:
        return etm_atom_count(packet->atoms);
    case ETM_EXCEPTION_RETURN:
        return unit->profile != ETM_APPLICATION;
    case ETM_TX_BEGIN:
        return etm_commits_transaction_start(unit);
    default:
        return packet->kind < ETM_UNSEEN;
    }
}

bool etm_parse(struct etm_parser *parser, struct etm_packet *packet)
{
    struct etm_parser next = *parser;
    *packet = (struct etm_packet){.atoms = ETM_NO_ATOMS, .address = UNKNOWN};
    packet->kind = parse_kind(&next, packet);
    if (next.at > next.end)
        return false;
    /* Only events can come between a sync packet and its trace info. */
    if (!next.has_info && packet->kind != ETM_EVENT && packet->kind < ETM_NOTHING)
        packet->kind = ETM_BAD_PACKET;
    packet->elements = count_elements(parser->unit, packet);
    *parser = next;
    return true;
}
