#include "tests/unit/etm_writer.h"

enum { CYCLE_THRESHOLD = 5 };

static void put(struct etm_writer *writer, uint64_t value, size_t bytes)
{
    buffer_append(&writer->trace, &value, bytes);
}

/* Returns how many atoms the packet holds. */
static unsigned put_atom_packet(struct etm_writer *writer)
{
    static const struct {
        const char *atoms;
        uint8_t header;
    } patterns[] = {{"NEEEE", 0xf5}, {"NNNNN", 0xd5}, {"NENEN", 0xd6}, {"ENENE", 0xd7},
                    {"NEEE", 0xdc},  {"NNNN", 0xdd},  {"NENE", 0xde},  {"ENEN", 0xdf}};
    char text[33] = "";
    unsigned count = writer->atom_count;
    for (unsigned i = 0; i < count; i++)
        text[i] = writer->atoms >> i & 1 ? 'E' : 'N';
    unsigned length = MIN_OF((unsigned)strspn(text, "E") + 1, count);
    if (length >= 4) {
        put(writer, (text[length - 1] == 'N' ? 0xe0 : 0xc0) + length - 4, 1);
        return length;
    }
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (!strncmp(text, patterns[i].atoms, strlen(patterns[i].atoms))) {
            put(writer, patterns[i].header, 1);
            return (unsigned)strlen(patterns[i].atoms);
        }
    length = MIN_OF(count, 3);
    put(writer,
        (length == 1   ? 0xf6
         : length == 2 ? 0xd8
                       : 0xf8) +
            writer->atoms % (1U << length),
        1);
    return length;
}

static void flush_atoms(struct etm_writer *writer)
{
    while (writer->atom_count) {
        unsigned written = put_atom_packet(writer);
        writer->atoms >>= written;
        writer->atom_count -= written;
    }
}

void etm_count_element(struct etm_writer *writer)
{
    writer->uncommitted = MIN_OF(writer->uncommitted + 1, writer->speculation_depth);
}

void etm_write_atom(struct etm_writer *writer, bool taken)
{
    if (writer->atom_count == 24)
        flush_atoms(writer);
    writer->atoms |= (uint32_t)taken << writer->atom_count++;
    etm_count_element(writer);
}

void etm_write_byte(struct etm_writer *writer, uint8_t byte)
{
    flush_atoms(writer);
    put(writer, byte, 1);
}

void etm_write_sync(struct etm_writer *writer)
{
    etm_write_commit(writer, writer->uncommitted);
    flush_atoms(writer);
    put(writer, 0, 8);
    put(writer, 0x80000000, 4);
    if (writer->counts_cycles)
        put(writer, 0x010901 | CYCLE_THRESHOLD << 24, 4);
    else
        put(writer, 0x000101, 3);
    memset(writer->addresses, 0, sizeof writer->addresses);
    writer->timestamp = 0;
}

static void remember(struct etm_writer *writer, uint64_t ip)
{
    memmove(writer->addresses + 1, writer->addresses, 2 * sizeof ip);
    writer->addresses[0] = ip;
}

static void put_long_address(struct etm_writer *writer, unsigned header, uint64_t ip, size_t bytes)
{
    etm_write_byte(writer, (uint8_t)(header + writer->thumb));
    if (writer->thumb)
        put(writer, (ip >> 1 & 0x7f) | ip >> 8 << 8, bytes);
    else
        put(writer, (ip >> 2 & 0x7f) | (ip >> 9 & 0x7f) << 8 | ip >> 16 << 16, bytes);
}

/* The headers are those of a repeated, a short, a 32-bit and a 64-bit address. */
static void put_address(struct etm_writer *writer, const uint8_t headers[4], uint64_t ip)
{
    unsigned shift = writer->thumb ? 1 : 2, form = etm_choose(writer, 16), repeat = 0;
    uint64_t changed = (ip ^ writer->addresses[0]) >> shift, bits = ip >> shift;
    while (repeat < 3 && writer->addresses[repeat] != ip)
        repeat++;
    if (repeat < 3 && form > 3) {
        etm_write_byte(writer, (uint8_t)(headers[0] + repeat));
    } else if (changed >> 15 == 0 && form > 1) {
        etm_write_byte(writer, (uint8_t)(headers[1] + writer->thumb));
        if (changed >> 7 == 0 && form > 2)
            put(writer, bits & 0x7f, 1);
        else
            put(writer, 0x80 | (bits & 0x7f) | (bits >> 7 & 0xff) << 8, 2);
    } else {
        put_long_address(writer, headers[form ? 2 : 3], ip, form ? 4 : 8);
    }
    remember(writer, ip);
}

void etm_write_address(struct etm_writer *writer, uint64_t ip)
{
    put_address(writer, (const uint8_t[]){0x90, 0x95, 0x9a, 0x9d}, ip);
}

void etm_write_source_address(struct etm_writer *writer, uint64_t ip)
{
    writer->atom_count = 0;
    put_address(writer, (const uint8_t[]){0xb0, 0xb4, 0xb6, 0xb8}, ip);
}

void etm_write_address_and_context(struct etm_writer *writer, uint64_t ip, uint32_t context_id)
{
    unsigned form = etm_choose(writer, 3);
    if (form)
        put_long_address(writer, form == 1 ? 0x82 : 0x85, ip, form == 1 ? 4 : 8);
    else
        etm_write_byte(writer, 0x81);
    if (writer->thumb)
        put(writer, 0, 1);
    else
        put(writer, 0xb0 | (uint64_t)context_id << 8, 5);
    if (form)
        remember(writer, ip);
    else
        etm_write_address(writer, ip);
}

void etm_write_exception(struct etm_writer *writer, unsigned number, uint64_t ip, bool is_target)
{
    unsigned low = (number & 0x1f) << 1 | (is_target ? 0x40 : 1);
    etm_write_byte(writer, 0x06);
    put(writer, number > 0x1f ? low | 0x80 | number >> 5 << 8 : low, number > 0x1f ? 2 : 1);
    etm_write_address(writer, ip);
    etm_count_element(writer);
}

void etm_write_timestamp(struct etm_writer *writer, uint64_t timestamp)
{
    bool with_cycles = writer->counts_cycles && etm_choose(writer, 2);
    uint64_t changed = timestamp ^ writer->timestamp;
    etm_write_byte(writer, 0x02 + with_cycles);
    writer->timestamp = timestamp;
    int bytes = 0;
    for (; bytes < 8 && changed >> 7; bytes++, timestamp >>= 7, changed >>= 7)
        put(writer, 0x80 | (timestamp & 0x7f), 1);
    put(writer, bytes < 8 ? timestamp & 0x7f : timestamp, 1);
    if (with_cycles)
        buffer_varint(&writer->trace, 300);
}

void etm_write_cycles(struct etm_writer *writer)
{
    unsigned form = etm_choose(writer, 4), cycles = etm_choose(writer, 256);
    unsigned commit = writer->cycles_commit ? MIN_OF(writer->uncommitted, 4) : 0;
    if (writer->cycles_commit && !commit)
        form %= 2;
    writer->uncommitted -= commit;
    unsigned commit_field = commit ? commit - 1 : 0;
    if (form == 3) {
        etm_write_byte(writer, (uint8_t)(0x10 | commit_field << 2 | cycles % 4));
    } else if (form == 2) {
        etm_write_byte(writer, 0x0c);
        put(writer, commit_field << 4 | cycles % 16, 1);
    } else {
        etm_write_byte(writer, (uint8_t)(0x0e + form));
        if (writer->cycles_commit)
            buffer_varint(&writer->trace, commit);
        if (!form)
            buffer_varint(&writer->trace, cycles * 77ULL);
    }
}

void etm_write_commit(struct etm_writer *writer, unsigned elements)
{
    if (!elements)
        return;
    etm_write_byte(writer, 0x2d);
    buffer_varint(&writer->trace, elements);
    writer->uncommitted -= elements;
}

void etm_write_cancelled_path(struct etm_writer *writer, uint64_t ip)
{
    unsigned count = 1 + etm_choose(writer, writer->speculation_depth);
    for (unsigned i = 0; i < count; i++)
        etm_write_atom(writer, etm_choose(writer, 2));
    if (etm_choose(writer, 2))
        etm_write_address(writer, ip);
    etm_write_byte(writer, 0x2e);
    buffer_varint(&writer->trace, count);
    writer->uncommitted -= count;
}

void etm_write_mispredicted_atom(struct etm_writer *writer, bool taken)
{
    unsigned form = etm_choose(writer, MIN_OF(writer->speculation_depth, 3));
    if (form == 0 && !taken) { /* the packet brings the wrong atom itself */
        etm_write_byte(writer, 0x31);
        etm_count_element(writer);
        return;
    }
    etm_write_atom(writer, !taken);
    for (unsigned i = 0; i < form; i++)
        etm_write_atom(writer, etm_choose(writer, 2));
    etm_write_byte(writer, (const uint8_t[]){0x30, 0x34, 0x38}[form]);
    writer->uncommitted -= form;
}
