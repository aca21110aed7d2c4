#include "indexer/image/eh_frame.h"

#include <dwarf.h>

#include "store/base/map.h"

enum { FORMAT_MASK = 0x0f, BASE_MASK = 0x70, OPCODE_MASK = 0xc0, HEADER_VERSION = 1 };

/* Loaded bytes. */
struct area {
    struct bytes bytes;
    uint64_t address;
    size_t word_size;
};

/* What a common information entry says about the entries that refer to it. */
struct format {
    uint8_t encoding, call_sites_encoding;
    bool has_augmentation;
};

/* Reads a pointer from `cursor`, which lies in `area`. */
static uint64_t read_pointer(const struct area *area, struct bytes *cursor, uint8_t encoding)
{
    uint64_t base = 0;
    if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
        base = area->address + (uint64_t)(cursor->at - area->bytes.at);
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
        return base + bytes_integer(cursor, area->word_size);
    case DW_EH_PE_uleb128:
        return base + bytes_varint(cursor);
    case DW_EH_PE_udata2:
        return base + bytes_u16(cursor);
    case DW_EH_PE_sdata2:
        return base + (uint64_t)(int16_t)bytes_u16(cursor);
    case DW_EH_PE_udata4:
        return base + bytes_u32(cursor);
    case DW_EH_PE_sdata4:
        return base + (uint64_t)(int32_t)bytes_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + bytes_u64(cursor);
    default:
        cursor->overrun = true;
        return 0;
    }
}

/* Without section headers, the program header leads to .eh_frame_hdr, and that to .eh_frame. */
static struct area find_frames(const struct binary *binary)
{
    struct area area = {bytes_of(NULL, 0), 0, binary_word_size(binary)};
    const struct section *section = binary_section(binary, ".eh_frame");
    if (section)
        return (struct area){section_bytes(binary, section), section->header.sh_addr,
                             area.word_size};
    vec_each (entry, &binary->program) {
        if (entry->p_type != PT_GNU_EH_FRAME)
            continue;
        struct area header = {binary_bytes_at(binary, entry->p_vaddr), entry->p_vaddr,
                              area.word_size};
        struct bytes cursor = header.bytes;
        uint8_t version = bytes_u8(&cursor), encoding = bytes_u8(&cursor);
        bytes_take(&cursor, 2);
        area.address = read_pointer(&header, &cursor, encoding);
        if (version == HEADER_VERSION && !cursor.overrun)
            area.bytes = binary_bytes_at(binary, area.address);
        break;
    }
    return area;
}

static struct format read_format(const struct area *area, struct bytes *entry)
{
    uint8_t version = bytes_u8(entry);
    const char *letters = bytes_text(entry);
    struct format format = {DW_EH_PE_absptr, DW_EH_PE_omit, letters[0] == 'z'};
    if (!format.has_augmentation)
        return format;
    bytes_varint(entry); /* code alignment */
    bytes_varint(entry); /* data alignment */
    if (version == 1)    /* the register of the return address */
        bytes_u8(entry);
    else
        bytes_varint(entry);
    bytes_varint(entry); /* the length of what follows */
    for (; *letters; letters++) {
        if (*letters == 'R')
            format.encoding = bytes_u8(entry);
        else if (*letters == 'L')
            format.call_sites_encoding = bytes_u8(entry);
        else if (*letters == 'P')
            read_pointer(area, entry, bytes_u8(entry));
    }
    return format;
}

static bool changes_frame(uint8_t opcode)
{
    return opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset ||
           opcode == DW_CFA_def_cfa_register || opcode == DW_CFA_def_cfa_expression ||
           (opcode & OPCODE_MASK) == DW_CFA_offset;
}

static void add_entry(struct unwind_table *table, const struct binary *binary,
                      const struct area *area, const struct format *format, struct bytes *entry)
{
    uint64_t start = binary_offset(binary, read_pointer(area, entry, format->encoding));
    uint64_t size = read_pointer(area, entry, format->encoding & FORMAT_MASK);
    struct bytes extra = bytes_slice(entry, format->has_augmentation ? bytes_varint(entry) : 0);
    struct bytes peek = extra;
    uint64_t call_sites = 0;
    if (read_pointer(area, &peek, format->call_sites_encoding & FORMAT_MASK))
        call_sites = read_pointer(area, &extra, format->call_sites_encoding);
    if (entry->overrun || start == UNKNOWN || !size || size > binary->size - start)
        return;
    vec_push(&table->by_offset, (struct interval_entry){start, start + size, table->entries.count});
    vec_push(
        &table->entries,
        (struct unwind_entry){{start, start + size}, call_sites, changes_frame(bytes_u8(entry))});
}

/* One pass over the entries is as quick as following .eh_frame_hdr, which static programs lack,
 * and keeps their order. */
void unwind_table_read(struct unwind_table *table, const struct binary *binary)
{
    if (binary->header.e_type == ET_REL) /* its pointers are not filled in */
        return;
    struct area area = find_frames(binary);
    struct map formats = {0};
    struct bytes rest = area.bytes;
    for (uint32_t length; (length = bytes_u32(&rest));) {
        uint64_t position = (uint64_t)(rest.at - area.bytes.at);
        struct bytes entry = bytes_slice(&rest, length);
        uint32_t distance = bytes_u32(&entry); /* back to the start of the common entry */
        const struct format *format = map_get(&formats, position - distance + sizeof length);
        if (!distance) {
            struct format *added = alloc_zeroed(1, sizeof *added);
            *added = read_format(&area, &entry);
            map_put(&formats, position, added);
        } else if (format) {
            add_entry(table, binary, &area, format, &entry);
        }
    }
    map_free_all(&formats);
    interval_map_seal(&table->by_offset);
}

uint64_t unwind_landing_pad(const struct unwind_table *table, const struct binary *binary,
                            uint64_t offset)
{
    const struct interval_entry *found = interval_map_find(&table->by_offset, offset, NULL);
    const struct unwind_entry *entry = found ? &table->entries.data[found->value] : NULL;
    if (!entry || !entry->call_sites)
        return UNKNOWN;
    struct area area = {binary_bytes_at(binary, entry->call_sites), entry->call_sites,
                        binary_word_size(binary)};
    struct bytes header = area.bytes;
    const uint8_t *pads_encoding = bytes_take(&header, 1);
    if (!pads_encoding)
        return UNKNOWN;
    uint64_t pads = *pads_encoding == DW_EH_PE_omit ? binary_address(binary, entry->code.start)
                                                    : read_pointer(&area, &header, *pads_encoding);
    if (bytes_u8(&header) != DW_EH_PE_omit) /* the table of caught types */
        bytes_varint(&header);
    uint8_t encoding = bytes_u8(&header);
    uint64_t place = offset - entry->code.start;
    for (struct bytes sites = bytes_slice(&header, bytes_varint(&header)); !sites.overrun;) {
        uint64_t start = read_pointer(&area, &sites, encoding);
        uint64_t size = read_pointer(&area, &sites, encoding);
        uint64_t pad = read_pointer(&area, &sites, encoding);
        bytes_varint(&sites); /* the action */
        if (pad && place - start < size)
            return binary_offset(binary, pads + pad);
    }
    return UNKNOWN;
}

void unwind_table_free(struct unwind_table *table)
{
    vec_free(&table->entries);
    vec_free(&table->by_offset);
}
