#include "indexer/image/dwarf_file.h"

#include <libdeflate.h>
#include <zstd.h>

enum { COMPRESSED_ZSTD = 2, GREATEST_RATIO = 1032 /* deflate's */ };

static const char *const WANTED[] = {
    ".debug_info",   ".debug_abbrev",   ".debug_aranges", ".debug_line",        ".debug_line_str",
    ".debug_ranges", ".debug_rnglists", ".debug_str",     ".debug_str_offsets", ".debug_addr",
};
_Static_assert(COUNT_OF(WANTED) == DWARF_SECTIONS, "one buffer a section");

struct packed {
    struct bytes bytes;
    unsigned method; /* 0: stored as it is */
    uint64_t size;
};

static const struct section *find_section(const struct binary *binary, const char *name)
{
    const struct section *section = binary_section(binary, name);
    if (section)
        return section;
    char *old_name = text_format(".z%s", name + 1);
    section = binary_section(binary, old_name);
    free(old_name);
    return section;
}

static struct packed packed_section(const struct binary *binary, const struct section *section)
{
    struct packed packed = {.bytes = section_bytes(binary, section)};
    struct bytes *bytes = &packed.bytes;
    packed.size = bytes_left(bytes);
    if (section->header.sh_flags & SHF_COMPRESSED) {
        size_t word = binary_word_size(binary);
        packed.method = (uint32_t)bytes_integer(bytes, word);
        packed.size = bytes_integer(bytes, word);
        bytes_take(bytes, word); /* alignment */
    } else if (section->name[1] == 'z' && packed.size > 4 && !memcmp(bytes->at, "ZLIB", 4)) {
        bytes_take(bytes, 4);
        packed.method = ELFCOMPRESS_ZLIB;
        packed.size = __builtin_bswap64(bytes_u64(bytes));
    }
    return packed;
}

/* NULL if the section is damaged. */
static uint8_t *unpack(const struct packed *packed)
{
    const uint8_t *in = packed->bytes.at;
    size_t size = bytes_left(&packed->bytes);
    if (packed->size > size * (packed->method ? GREATEST_RATIO : 1))
        return NULL;
    uint8_t *out = malloc(packed->size); /* may fail: the size is only the file's claim */
    if (!out)
        return NULL;
    bool done = !packed->method;
    if (done) {
        memcpy(out, in, packed->size);
    } else if (packed->method == COMPRESSED_ZSTD) {
        done = ZSTD_decompress(out, packed->size, in, size) == packed->size;
    } else if (packed->method == ELFCOMPRESS_ZLIB) {
        struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
        done = inflater && libdeflate_zlib_decompress(inflater, in, size, out, packed->size,
                                                      NULL) == LIBDEFLATE_SUCCESS;
        libdeflate_free_decompressor(inflater);
    }
    if (done)
        return out;
    free(out);
    return NULL;
}

/* Gives the section of the view its plain contents. `*owned` is set if they are a copy. */
static void fill_section(const struct binary *binary, const char *name, Elf_Data *data,
                         uint8_t **owned)
{
    const struct section *section = find_section(binary, name);
    if (!section)
        return;
    struct packed packed = packed_section(binary, section);
    bool relocatable = binary->header.e_type == ET_REL;
    if (!packed.size)
        return;
    if (packed.method || relocatable) {
        *owned = unpack(&packed);
        if (!*owned)
            return;
        if (relocatable)
            relocatable_link_debug(binary, section, *owned, packed.size);
    } else if (packed.size > bytes_left(&packed.bytes)) {
        return;
    }
    data->d_buf = *owned ? *owned : (void *)packed.bytes.at;
    data->d_size = packed.size;
    /* libdw trusts that the last string of a table ends. */
    while (strstr(name, "_str") && !strstr(name, "_offsets") && data->d_size &&
           ((const char *)data->d_buf)[data->d_size - 1])
        data->d_size--;
}

/* The headers of an ELF file whose sections are the wanted ones, all empty, and their names. */
struct view_image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[DWARF_SECTIONS + 2];
    char names[DWARF_SECTIONS * sizeof ".debug_str_offsets"];
};

static struct view_image *make_view_image(const struct binary *binary)
{
    struct view_image *image = alloc_zeroed(1, sizeof *image);
    image->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = binary->header.e_machine,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof image->header,
        .e_shoff = offsetof(struct view_image, sections),
        .e_shentsize = sizeof *image->sections,
        .e_shnum = COUNT_OF(image->sections),
        .e_shstrndx = DWARF_SECTIONS + 1,
    };
    char *name = image->names + 1;
    for (size_t i = 0; i < DWARF_SECTIONS; i++) {
        image->sections[i + 1] =
            (Elf64_Shdr){.sh_name = (Elf64_Word)(name - image->names), .sh_type = SHT_PROGBITS};
        name = stpcpy(name, WANTED[i]) + 1;
    }
    image->sections[DWARF_SECTIONS + 1] =
        (Elf64_Shdr){.sh_type = SHT_STRTAB,
                     .sh_offset = offsetof(struct view_image, names),
                     .sh_size = sizeof image->names};
    return image;
}

struct dwarf_file dwarf_file_open(const struct binary *binary)
{
    struct dwarf_file file = {.image = make_view_image(binary)};
    file.view = elf_memory((char *)file.image, sizeof *file.image);
    for (size_t i = 0; i < DWARF_SECTIONS; i++) {
        Elf_Data *data = elf_getdata(elf_getscn(file.view, i + 1), NULL);
        if (data)
            fill_section(binary, WANTED[i], data, &file.copies[i]);
    }
    file.dwarf = dwarf_begin_elf(file.view, DWARF_C_READ, NULL);
    return file;
}

void dwarf_file_close(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->view);
    for (size_t i = 0; i < DWARF_SECTIONS; i++)
        free(file->copies[i]);
    free(file->image);
}
