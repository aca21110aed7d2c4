/* Linkers order stubs as they like, so each is named after the GOT slot that its code reads. */
#include "indexer/image/plt.h"

static const uint32_t A64_BTI_C = 0xd503245f, A64_SAVE_LINK = 0xa9bf7bf0;
static const uint32_t A32_SAVE_LINK = 0xe52de004, A32_LOAD_IP = 0xe59fc004;
enum { THUMB_BX_PC = 0x4778, A64_HEADER_BYTES = 32, X86_BND = 0xf2, X86_PUSH = 0x68 };

/* A relocation that fills a GOT slot. */
struct slot {
    uint64_t address;
    GElf_Rela relocation;
    const struct section *table;
};

struct reader {
    struct plt *plt;
    const struct binary *binary;
    vec(struct slot) slots; /* by address */
    const struct section *section;
    struct bytes code; /* of `section` */
};

static bool is_irelative(const struct binary *binary, uint64_t type)
{
    switch (binary->header.e_machine) {
    case EM_X86_64:
        return type == R_X86_64_IRELATIVE;
    case EM_386:
        return type == R_386_IRELATIVE;
    case EM_AARCH64:
        return type == R_AARCH64_IRELATIVE;
    default:
        return type == R_ARM_IRELATIVE;
    }
}

static void read_slots(struct reader *reader)
{
    vec_each (table, &reader->binary->sections) {
        GElf_Rela entry;
        for (size_t i = 0;
             table->header.sh_flags & SHF_ALLOC && section_relocation(table, i, &entry); i++) {
            if (GELF_R_SYM(entry.r_info) || is_irelative(reader->binary, GELF_R_TYPE(entry.r_info)))
                vec_push(&reader->slots, (struct slot){entry.r_offset, entry, table});
        }
    }
    vec_sort_by_key(&reader->slots);
}

static void name_stub(const struct binary *binary, const struct slot *slot, struct stub *stub)
{
    size_t index = GELF_R_SYM(slot->relocation.r_info);
    if (index) {
        struct symbol_table symbols =
            symbol_table_of(binary, binary_section_at(binary, slot->table->header.sh_link));
        GElf_Sym symbol;
        stub->target = symbol_table_get(&symbols, index, &symbol);
        return;
    }
    uint64_t resolver = (uint64_t)slot->relocation.r_addend;
    if (slot->table->header.sh_type == SHT_REL) {
        struct bytes contents = binary_bytes_at(binary, slot->address);
        resolver = bytes_integer(&contents, binary_word_size(binary));
    }
    stub->resolver = binary_offset(binary, binary_code_address(binary, resolver));
}

/* The stub reaches to the end of the section, or to the next one that is added. */
static struct stub *add_stub(struct reader *reader, size_t position, uint64_t slot_address)
{
    const GElf_Shdr *header = &reader->section->header;
    struct stub stub = {.offset = header->sh_offset + position, .resolver = UNKNOWN};
    size_t after = reader->slots.data ? vec_count_up_to(&reader->slots, slot_address) : 0;
    if (after && reader->slots.data[after - 1].address == slot_address)
        name_stub(reader->binary, &reader->slots.data[after - 1], &stub);
    struct plt *plt = reader->plt;
    vec_push(&plt->by_offset,
             (struct interval_entry){stub.offset, header->sh_offset + header->sh_size,
                                     plt->stubs.count});
    vec_push(&plt->stubs, stub);
    return vec_last(&plt->stubs);
}

/* 0 past the end. */
static uint32_t word_at(const struct reader *reader, size_t position)
{
    struct bytes code = bytes_from(reader->code, position);
    return bytes_u32(&code);
}

static size_t skip_endbr(const struct reader *reader, size_t position)
{
    return (word_at(reader, position) & 0xfeffffff) == 0xfa1e0ff3 ? position + 4 : position;
}

/* With IBT, the half of a stub that asks for lazy binding is apart, and pushes its relocation. */
static uint64_t pushed_slot(const struct binary *binary, uint32_t pushed)
{
    bool is_386 = binary->header.e_machine == EM_386;
    const struct section *table = binary_section(binary, is_386 ? ".rel.plt" : ".rela.plt");
    GElf_Rela entry;
    bool found =
        table && section_relocation(table, is_386 ? pushed / sizeof(Elf32_Rel) : pushed, &entry);
    return found ? entry.r_offset : UNKNOWN;
}

static uint64_t x86_slot(const struct reader *reader, size_t position)
{
    const struct binary *binary = reader->binary;
    position = skip_endbr(reader, position);
    if ((uint8_t)word_at(reader, position) == X86_PUSH)
        return pushed_slot(binary, word_at(reader, position + 1));
    if ((uint16_t)word_at(reader, position) == 0xbb41) /* mold: mov $index, %r11d */
        position += 6;
    position += (uint8_t)word_at(reader, position) == X86_BND;
    uint16_t opcode = (uint16_t)word_at(reader, position);
    uint32_t operand = word_at(reader, position + 2);
    if (opcode == 0x25ff && binary->header.e_machine == EM_386) /* jmp *address */
        return operand;
    if (opcode == 0x25ff) /* jmp *distance(%rip) */
        return reader->section->header.sh_addr + position + 6 + (uint64_t)(int32_t)operand;
    if (opcode != 0xa3ff) /* jmp *distance(%ebx) */
        return UNKNOWN;
    const struct section *got = binary_section(binary, ".got.plt");
    got = got ? got : binary_section(binary, ".got");
    return got ? (uint32_t)(got->header.sh_addr + operand) : UNKNOWN;
}

static void read_x86(struct reader *reader)
{
    uint16_t first = (uint16_t)word_at(reader, skip_endbr(reader, 0));
    /* A header pushes a GOT entry; mold's is twice as long and first pushes %r11. */
    size_t header = first == 0x35ff || first == 0xb3ff ? 16 : first == 0x5341 ? 32 : 0;
    /* Stubs that never bind lazily are a jump and a nop, unless IBT makes them longer. */
    bool compact = !header && skip_endbr(reader, 0) == 0 && word_at(reader, 4) >> 24 == 0x90 &&
                   (uint8_t)(word_at(reader, 4) >> 16) != X86_PUSH;
    add_stub(reader, 0, UNKNOWN)->is_header = header;
    for (size_t at = header; at < bytes_left(&reader->code); at += compact ? 8 : 16)
        add_stub(reader, at, x86_slot(reader, at));
}

/* adrp x16, page; ldr x17, [x16, offset] */
static void read_a64(struct reader *reader)
{
    bool header = word_at(reader, word_at(reader, 0) == A64_BTI_C ? 4 : 0) == A64_SAVE_LINK;
    add_stub(reader, 0, UNKNOWN)->is_header = header;
    for (size_t at = header ? A64_HEADER_BYTES : 0; at < bytes_left(&reader->code); at += 4) {
        uint32_t adrp = word_at(reader, at), load = word_at(reader, at + 4);
        if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
            continue;
        int64_t pages = (int32_t)(adrp >> 5 << 13 | (adrp >> 29 & 3) << 11) / (1 << 11);
        uint64_t page = ((reader->section->header.sh_addr + at) >> 12) + (uint64_t)pages;
        bool marked = at >= 4 && word_at(reader, at - 4) == A64_BTI_C;
        add_stub(reader, marked ? at - 4 : at, (page << 12) + (load >> 10 & 0xfff) * 8);
    }
}

static uint32_t a32_immediate(uint32_t word)
{
    uint32_t value = word & 0xff, rotation = word >> 7 & 30;
    return value >> rotation | value << (-rotation & 31);
}

/* add ip, pc, #a; add ip, ip, #b (once or twice); ldr pc, [ip, #c]!
 * or lld's long form: ldr ip, [pc, #4]; add ip, ip, pc; ldr pc, [ip]; .word distance */
static uint64_t a32_slot(const struct reader *reader, size_t at)
{
    uint32_t word = word_at(reader, at), address = (uint32_t)(reader->section->header.sh_addr + at);
    if (word == A32_LOAD_IP)
        return address + 12 + word_at(reader, at + 12);
    if (word >> 12 != 0xe28fc)
        return UNKNOWN;
    address += 8;
    do {
        address += a32_immediate(word);
        word = word_at(reader, at += 4);
    } while (word >> 12 == 0xe28cc);
    return word >> 12 == 0xe5bcf ? address + (word & 0xfff) : UNKNOWN;
}

static void read_a32(struct reader *reader)
{
    add_stub(reader, 0, UNKNOWN)->is_header = word_at(reader, 0) == A32_SAVE_LINK;
    for (size_t at = 0; at < bytes_left(&reader->code); at += 4) {
        uint64_t slot = a32_slot(reader, at);
        bool from_thumb = at >= 4 && (uint16_t)word_at(reader, at - 4) == THUMB_BX_PC;
        if (slot != UNKNOWN && from_thumb) /* an entry of its own, for callers in Thumb code */
            add_stub(reader, at - 4, slot);
        if (slot != UNKNOWN)
            add_stub(reader, at, slot);
    }
}

void plt_read(struct plt *plt, const struct binary *binary)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt"};
    struct reader reader = {.plt = plt, .binary = binary};
    read_slots(&reader);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        reader.section = binary_section(binary, names[i]);
        reader.code = section_bytes(binary, reader.section);
        if (!section_is_code(reader.section) || !bytes_left(&reader.code))
            continue;
        if (binary->header.e_machine == EM_AARCH64)
            read_a64(&reader);
        else if (binary->header.e_machine == EM_ARM)
            read_a32(&reader);
        else
            read_x86(&reader);
    }
    vec_free(&reader.slots);
    interval_map_seal(&plt->by_offset);
}

void plt_free(struct plt *plt)
{
    vec_free(&plt->stubs);
    vec_free(&plt->by_offset);
}
