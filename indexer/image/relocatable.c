/* Kernel modules: ELF files that have sections and relocations, but no addresses yet. */
#include "indexer/image/binary.h"

enum { X86_CALL = 0xe8, X86_JUMP = 0xe9, A64_BRANCH_MASK = (1 << 26) - 1 };

/* The kernel frees .init sections after loading, and puts them elsewhere until then. */
static const uint64_t INIT_ADDRESS = 1 << 30;

struct fixup {
    uint8_t *place;   /* has room for four bytes, at least */
    size_t room;      /* from `place` on */
    uint64_t address; /* of `place` */
    uint64_t target;
    unsigned type;
    bool target_is_resident; /* code of this module that stays loaded */
};

static void lay_out(struct binary *binary)
{
    uint64_t resident = 0, init = INIT_ADDRESS;
    vec_each (section, &binary->sections) {
        GElf_Shdr *header = &section->header;
        header->sh_addr = 0;
        if (!section_is_code(section))
            continue;
        uint64_t *next = strncmp(section->name, ".init", 5) ? &resident : &init;
        uint64_t mask = header->sh_addralign ? header->sh_addralign - 1 : 0;
        header->sh_addr = (*next + mask) & ~mask;
        *next = header->sh_addr + header->sh_size;
        struct bytes code = section_bytes(binary, section);
        if (next == &resident && bytes_left(&code))
            vec_push(&binary->segments,
                     (struct segment){header->sh_addr, header->sh_offset, header->sh_size});
    }
}

static bool read_fixup(const struct symbol_table *symbols, const GElf_Rela *relocation,
                       const struct section *section, uint8_t *bytes, size_t size,
                       struct fixup *fixup)
{
    GElf_Sym symbol;
    if (size < 4 || relocation->r_offset > size - 4 ||
        !symbol_table_get(symbols, GELF_R_SYM(relocation->r_info), &symbol))
        return false;
    const struct section *home = binary_section_at(symbols->binary, symbol.st_shndx);
    *fixup = (struct fixup){
        .place = bytes + relocation->r_offset,
        .room = size - relocation->r_offset,
        .address = section->header.sh_addr + relocation->r_offset,
        .target = symbol.st_value + (uint64_t)relocation->r_addend,
        .type = (unsigned)GELF_R_TYPE(relocation->r_info),
        .target_is_resident = section_is_code(home) && home->header.sh_addr < INIT_ADDRESS,
    };
    return true;
}

static bool is_branch(const struct binary *binary, const struct fixup *fixup)
{
    unsigned type = fixup->type;
    const uint8_t *place = fixup->place;
    switch (binary->header.e_machine) {
    case EM_AARCH64:
        return type == R_AARCH64_CALL26 || type == R_AARCH64_JUMP26;
    case EM_ARM:
        return type == R_ARM_CALL || type == R_ARM_JUMP24 || type == R_ARM_THM_PC22 ||
               type == R_ARM_THM_JUMP24;
    default: /* x86-64 and i386 agree on these numbers */
        return (type == R_X86_64_PC32 || type == R_X86_64_PLT32) && place >= binary->bytes + 2 &&
               (place[-1] == X86_CALL || place[-1] == X86_JUMP ||
                (place[-2] == 0x0f && place[-1] >> 4 == 8));
    }
}

/* A branch whose target is unknown must not be decoded: it would seem to go nowhere. */
static void link_branch(struct binary *binary, const struct fixup *fixup)
{
    uint32_t word = (uint32_t)(fixup->target - fixup->address);
    if (!fixup->target_is_resident || binary_word_size(binary) != 8) {
        uint64_t offset = (uint64_t)(fixup->place - binary->bytes);
        vec_push(&binary->unlinked, (struct interval_entry){offset, offset + sizeof word, 0});
        return;
    }
    if (binary->header.e_machine == EM_AARCH64)
        word = (uint32_t)(fixup->place[3] >> 2) << 26 | (word >> 2 & A64_BRANCH_MASK);
    memcpy(fixup->place, &word, sizeof word);
}

void relocatable_link(struct binary *binary)
{
    lay_out(binary);
    vec_each (table, &binary->sections) {
        const struct section *section = binary_section_at(binary, table->header.sh_info);
        struct bytes code = section_bytes(binary, section);
        if (!section_is_code(section) || !bytes_left(&code))
            continue;
        struct symbol_table symbols =
            symbol_table_of(binary, binary_section_at(binary, table->header.sh_link));
        uint8_t *bytes = binary->bytes + section->header.sh_offset;
        GElf_Rela relocation;
        struct fixup fixup;
        for (size_t i = 0; section_relocation(table, i, &relocation); i++) {
            if (read_fixup(&symbols, &relocation, section, bytes, bytes_left(&code), &fixup) &&
                is_branch(binary, &fixup))
                link_branch(binary, &fixup);
        }
    }
    interval_map_seal(&binary->unlinked);
}

/* The bytes that an absolute relocation fills; 0 for any other. */
static size_t absolute_width(const struct binary *binary, unsigned type)
{
    switch (binary->header.e_machine) {
    case EM_X86_64:
        return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
    case EM_AARCH64:
        return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
    default:
        return type == (binary->header.e_machine == EM_ARM ? R_ARM_ABS32 : R_386_32) ? 4 : 0;
    }
}

void relocatable_link_debug(const struct binary *binary, const struct section *section,
                            uint8_t *bytes, size_t size)
{
    vec_each (table, &binary->sections) {
        if (binary_section_at(binary, table->header.sh_info) != section)
            continue;
        struct symbol_table symbols =
            symbol_table_of(binary, binary_section_at(binary, table->header.sh_link));
        GElf_Rela relocation;
        struct fixup fixup;
        for (size_t i = 0; section_relocation(table, i, &relocation); i++) {
            if (!read_fixup(&symbols, &relocation, section, bytes, size, &fixup))
                continue;
            size_t width = MIN_OF(absolute_width(binary, fixup.type), fixup.room);
            uint64_t value = 0;
            if (table->header.sh_type == SHT_REL) /* the addend is in place */
                memcpy(&value, fixup.place, width);
            value += fixup.target;
            memcpy(fixup.place, &value, width);
        }
    }
}
