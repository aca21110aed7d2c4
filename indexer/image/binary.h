/* A file in memory and, if it is an ELF file, its checked headers. */
#ifndef INDEXER_IMAGE_BINARY_H
#define INDEXER_IMAGE_BINARY_H

#include <gelf.h>

#include "indexer/image/interval_map.h"
#include "indexer/image/module.h"
#include "store/base/bytes.h"

struct section {
    const char *name;
    Elf_Scn *handle;
    GElf_Shdr header; /* in a relocatable file, sh_addr is the distance from the load address */
};

struct binary {
    char *path;
    uint8_t *bytes; /* a private mapping: changes never reach the file */
    size_t size;
    bool maps_file; /* and is no copy */
    bool is_elf;
    uint64_t modified_ns;
    GElf_Ehdr header;
    struct build_id build_id;

    /* These three are empty while it is unloaded. */
    Elf *elf;
    vec(struct section) sections; /* by their index */
    vec(GElf_Phdr) program;

    vec(struct segment) segments;
    /* Of code, by address and by offset: what to add to get the other. */
    struct interval_map offsets, addresses;
    struct interval_map unlinked; /* offsets of branch targets that only the loader knew */
};

struct symbol_table {
    const struct binary *binary;
    Elf_Data *entries;
    struct bytes names;
    size_t count;
};

/* What follows the first `skip` bytes. */
static inline struct bytes bytes_from(struct bytes bytes, uint64_t skip)
{
    bytes_take(&bytes, skip);
    return bytes;
}

/* NULL unless `path` is a readable regular file; `*problem` then says why, as a phrase. */
struct binary *binary_open(const char *path, bool is_elf, const char **problem);

/* The small debug file that Fedora and Android compress into a binary, or NULL. */
struct binary *binary_open_embedded(const struct binary *outer);

/* The vdso of the kernel that runs now, or NULL. */
struct binary *binary_open_own_vdso(void);

/* For a debug file, whose code is gone: its offsets become distances from its first address. */
void binary_place_by_address(struct binary *binary);

/* Gives back the file's pages and its tables of sections and segments. Its bytes stay where they
 * are, and other threads may go on reading them. These three take NULL. */
void binary_unload(struct binary *binary);
void binary_reload(struct binary *binary);
void binary_close(struct binary *binary);

/* Zero padding does not count, and no ID equals nothing. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

static inline size_t binary_word_size(const struct binary *binary)
{
    return binary->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

/* Where a pointer to a function leads: on Arm, its lowest bit only marks Thumb code. */
static inline uint64_t binary_code_address(const struct binary *binary, uint64_t pointer)
{
    return binary->header.e_machine == EM_ARM ? pointer & ~(uint64_t)1 : pointer;
}

/* These give NULL if there is no such section. By name, it must have bytes in the file. */
const struct section *binary_section(const struct binary *binary, const char *name);
const struct section *binary_section_at(const struct binary *binary, size_t index);

/* Empty for NULL, or for a section that is not wholly in the file. */
struct bytes section_bytes(const struct binary *binary, const struct section *section);
bool section_is_code(const struct section *section);
/* Adds their offsets, each with `value`. */
void binary_add_code_sections(const struct binary *binary, uint64_t value,
                              struct interval_map *code);

bool binary_has_dwarf(const struct binary *binary);

/* What is loaded at `address`, up to the end of its segment. */
struct bytes binary_bytes_at(const struct binary *binary, uint64_t address);

/* Convert between link-time addresses and file offsets of code; UNKNOWN for anything else. */
uint64_t binary_offset(const struct binary *binary, uint64_t address);
uint64_t binary_address(const struct binary *binary, uint64_t offset);

/* Empty unless `section` is a symbol table. */
struct symbol_table symbol_table_of(const struct binary *binary, const struct section *section);

/* The symbol's name, or NULL if it has no valid entry. st_value is its address. */
const char *symbol_table_get(const struct symbol_table *table, size_t index, GElf_Sym *symbol);

/* Reads an entry of a REL or RELA section; false past the last, and for other sections. */
bool section_relocation(const struct section *section, size_t index, GElf_Rela *relocation);

/* Lays out a kernel module as the kernel does, and applies the relocations that need no more. */
void relocatable_link(struct binary *binary);

/* Applies the relocations of a debug section, whose plain contents are `bytes`. */
void relocatable_link_debug(const struct binary *binary, const struct section *section,
                            uint8_t *bytes, size_t size);

#endif
