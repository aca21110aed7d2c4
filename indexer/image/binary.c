#include "indexer/image/binary.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexer/image/decompress.h"

static const char *open_problem(void)
{
    if (errno == ENOENT || errno == ENOTDIR)
        return "no such file";
    return errno == EACCES ? "permission denied" : "the file cannot be read";
}

/* Linux allows a process 65,530 mappings, but counts anonymous ones that touch as one. */
enum { MAX_MAPPED_FILES = 40000 };
static atomic_uint mapped_files;

static bool take_bytes(struct binary *binary, int descriptor, size_t size)
{
    bool maps_file = mapped_files < MAX_MAPPED_FILES;
    uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_NORESERVE | (maps_file ? 0 : MAP_ANONYMOUS),
                          maps_file ? descriptor : -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    binary->bytes = bytes;
    binary->size = size;
    binary->maps_file = maps_file;
    mapped_files += maps_file;
    for (size_t done = 0; !maps_file && done < size;) {
        ssize_t got = read(descriptor, bytes + done, size - done);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static void drop_bytes(struct binary *binary)
{
    if (binary->bytes)
        munmap(binary->bytes, binary->size);
    mapped_files -= binary->maps_file;
    binary->maps_file = false;
}

/* Opening a device or a pipe can block or have effects, so the kind is checked first. */
static const char *map_file(struct binary *binary)
{
    struct stat status;
    if (stat(binary->path, &status))
        return open_problem();
    if (!S_ISREG(status.st_mode))
        return "not a regular file";
    if (!status.st_size)
        return "the file is empty";
    int descriptor = open(binary->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return open_problem();
    bool taken =
        !fstat(descriptor, &status) && take_bytes(binary, descriptor, (size_t)status.st_size);
    close(descriptor);
    if (!taken)
        return open_problem();
    binary->modified_ns =
        (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
    return NULL;
}

static struct bytes file_bytes(const struct binary *binary, uint64_t offset, uint64_t size)
{
    struct bytes rest = bytes_from(bytes_of(binary->bytes, binary->size), offset);
    return bytes_slice(&rest, size);
}

/* Drops an unterminated tail, so that any position in the rest is a string. */
static struct bytes string_table(const struct binary *binary, size_t index)
{
    struct bytes table = section_bytes(binary, binary_section_at(binary, index));
    while (table.end > table.at && table.end[-1])
        table.end--;
    return table;
}

static const char *string_at(struct bytes table, uint64_t position)
{
    return position < bytes_left(&table) ? (const char *)table.at + position : "";
}

static void read_sections(struct binary *binary)
{
    size_t count, names_index;
    if (elf_getshdrnum(binary->elf, &count) || elf_getshdrstrndx(binary->elf, &names_index))
        return;
    for (size_t i = 0; i < count; i++) {
        struct section section = {.handle = elf_getscn(binary->elf, i)};
        if (!gelf_getshdr(section.handle, &section.header))
            break;
        vec_push(&binary->sections, section);
    }
    struct bytes names = string_table(binary, names_index);
    vec_each (section, &binary->sections)
        section->name = string_at(names, section->header.sh_name);
}

static void read_program(struct binary *binary)
{
    GElf_Phdr entry;
    for (int i = 0; gelf_getphdr(binary->elf, i, &entry); i++) {
        if (entry.p_offset >= binary->size)
            continue;
        entry.p_filesz = MIN_OF(entry.p_filesz, binary->size - entry.p_offset);
        vec_push(&binary->program, entry);
    }
}

static void find_segments(struct binary *binary)
{
    read_program(binary);
    vec_each (entry, &binary->program)
        if (entry->p_type == PT_LOAD && entry->p_flags & PF_X && entry->p_filesz)
            vec_push(&binary->segments,
                     (struct segment){entry->p_vaddr, entry->p_offset, entry->p_filesz});
}

static void index_segments(struct binary *binary)
{
    vec_each (segment, &binary->segments) {
        uint64_t address = segment->address, offset = segment->offset, size = segment->size;
        vec_push(&binary->offsets,
                 (struct interval_entry){address, address + size, offset - address});
        vec_push(&binary->addresses,
                 (struct interval_entry){offset, offset + size, address - offset});
    }
    interval_map_seal(&binary->offsets);
    interval_map_seal(&binary->addresses);
}

void binary_place_by_address(struct binary *binary)
{
    binary->segments.count = 0;
    vec_free(&binary->offsets);
    vec_free(&binary->addresses);
    uint64_t first = UNKNOWN;
    GElf_Phdr entry;
    for (int i = 0; gelf_getphdr(binary->elf, i, &entry); i++) {
        if (entry.p_type != PT_LOAD)
            continue;
        first = MIN_OF(first, entry.p_vaddr);
        if (entry.p_flags & PF_X && entry.p_memsz)
            vec_push(&binary->segments,
                     (struct segment){entry.p_vaddr, entry.p_vaddr - first, entry.p_memsz});
    }
    index_segments(binary);
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static const char *read_headers(struct binary *binary)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    if (binary->size < EI_NIDENT || memcmp(binary->bytes, ELFMAG, SELFMAG) != 0)
        return "not an ELF file";
    if (binary->bytes[EI_DATA] == ELFDATA2MSB)
        return "big-endian ELF files are not supported";
    binary->elf = elf_memory((char *)binary->bytes, binary->size);
    if (!binary->elf || !gelf_getehdr(binary->elf, &binary->header))
        return "the ELF header is damaged";
    binary->is_elf = true;
    read_sections(binary);
    if (binary->header.e_type == ET_REL)
        relocatable_link(binary);
    else
        find_segments(binary);
    index_segments(binary);

    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(binary->elf, &id);
    if (size > 0) { /* perf keeps only the start of a longer one */
        binary->build_id.size = (uint8_t)MIN_OF(size, MAX_BUILD_ID_BYTES);
        memcpy(binary->build_id.bytes, id, binary->build_id.size);
    }
    return NULL;
}

/* Most distributions compress their kernel modules. */
static void unpack_in_place(struct binary *binary)
{
    size_t size;
    uint8_t *plain = decompress(bytes_of(binary->bytes, binary->size), &size);
    if (!plain)
        return;
    drop_bytes(binary);
    binary->bytes = plain;
    binary->size = size;
}

struct binary *binary_open(const char *path, bool is_elf, const char **problem)
{
    struct binary *binary = alloc_zeroed(1, sizeof *binary);
    binary->path = text_copy(path);
    *problem = map_file(binary);
    if (!*problem && is_elf) {
        unpack_in_place(binary);
        *problem = read_headers(binary);
    }
    if (!*problem)
        return binary;
    binary_close(binary);
    return NULL;
}

const char *elf_file_problem(const char *path)
{
    const char *problem;
    binary_close(binary_open(path, true, &problem));
    return problem;
}

/* Takes over the mapping. */
static struct binary *open_in_memory(const char *path, uint8_t *bytes, size_t size)
{
    struct binary *binary = alloc_zeroed(1, sizeof *binary);
    *binary = (struct binary){.path = text_copy(path), .bytes = bytes, .size = size};
    if (!read_headers(binary))
        return binary;
    binary_close(binary);
    return NULL;
}

struct binary *binary_open_embedded(const struct binary *outer)
{
    size_t size;
    uint8_t *plain =
        decompress(section_bytes(outer, binary_section(outer, ".gnu_debugdata")), &size);
    return plain ? open_in_memory(outer->path, plain, size) : NULL;
}

struct binary *binary_open_own_vdso(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    uint8_t *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return copy == MAP_FAILED ? NULL : open_in_memory("[vdso]", memcpy(copy, header, size), size);
}

static void drop_tables(struct binary *binary)
{
    elf_end(binary->elf);
    binary->elf = NULL;
    vec_free(&binary->sections);
    vec_free(&binary->program);
}

void binary_unload(struct binary *binary)
{
    if (!binary || binary->header.e_type == ET_REL) /* linking has changed its bytes and tables */
        return;
    drop_tables(binary);
    if (binary->maps_file)
        madvise(binary->bytes, binary->size, MADV_DONTNEED);
}

void binary_reload(struct binary *binary)
{
    if (!binary || !binary->is_elf || binary->elf)
        return;
    binary->elf = elf_memory((char *)binary->bytes, binary->size);
    read_sections(binary);
    read_program(binary);
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    drop_tables(binary);
    drop_bytes(binary);
    vec_free(&binary->segments);
    vec_free(&binary->offsets);
    vec_free(&binary->addresses);
    vec_free(&binary->unlinked);
    free(binary->path);
    free(binary);
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    for (size_t i = 0; i < MAX_BUILD_ID_BYTES; i++) {
        if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
            return false;
    }
    return a->size && b->size;
}

const struct section *binary_section(const struct binary *binary, const char *name)
{
    vec_each (section, &binary->sections) {
        if (section->header.sh_type != SHT_NOBITS && !strcmp(section->name, name))
            return section;
    }
    return NULL;
}

const struct section *binary_section_at(const struct binary *binary, size_t index)
{
    return index && index < binary->sections.count ? &binary->sections.data[index] : NULL;
}

struct bytes section_bytes(const struct binary *binary, const struct section *section)
{
    if (!section || section->header.sh_type == SHT_NOBITS)
        return bytes_of(NULL, 0);
    return file_bytes(binary, section->header.sh_offset, section->header.sh_size);
}

bool section_is_code(const struct section *section)
{
    return section && section->header.sh_flags & SHF_ALLOC &&
           section->header.sh_flags & SHF_EXECINSTR;
}

void binary_add_code_sections(const struct binary *binary, uint64_t value,
                              struct interval_map *code)
{
    vec_each (section, &binary->sections) {
        struct bytes bytes = section_bytes(binary, section);
        uint64_t start = section->header.sh_offset;
        if (section_is_code(section) && bytes_left(&bytes))
            vec_push(code, (struct interval_entry){start, start + bytes_left(&bytes), value});
    }
}

bool binary_has_dwarf(const struct binary *binary)
{
    return binary_section(binary, ".debug_info") || binary_section(binary, ".zdebug_info");
}

struct bytes binary_bytes_at(const struct binary *binary, uint64_t address)
{
    vec_each (entry, &binary->program) {
        uint64_t skip = address - entry->p_vaddr;
        if (entry->p_type == PT_LOAD && skip < entry->p_filesz)
            return file_bytes(binary, entry->p_offset + skip, entry->p_filesz - skip);
    }
    return bytes_of(NULL, 0);
}

static uint64_t convert(const struct interval_map *distances, uint64_t position)
{
    const struct interval_entry *entry = interval_map_find(distances, position, NULL);
    return entry ? position + entry->value : UNKNOWN;
}

uint64_t binary_offset(const struct binary *binary, uint64_t address)
{
    return convert(&binary->offsets, address);
}

uint64_t binary_address(const struct binary *binary, uint64_t offset)
{
    return convert(&binary->addresses, offset);
}

struct symbol_table symbol_table_of(const struct binary *binary, const struct section *section)
{
    struct symbol_table table = {.binary = binary};
    if (!section ||
        (section->header.sh_type != SHT_SYMTAB && section->header.sh_type != SHT_DYNSYM))
        return table;
    table.entries = elf_getdata(section->handle, NULL);
    table.names = string_table(binary, section->header.sh_link);
    if (table.entries)
        table.count = MIN_OF(
            table.entries->d_size / gelf_fsize(binary->elf, ELF_T_SYM, 1, EV_CURRENT), INT_MAX);
    return table;
}

const char *symbol_table_get(const struct symbol_table *table, size_t index, GElf_Sym *symbol)
{
    if (index >= table->count || !gelf_getsym(table->entries, (int)index, symbol))
        return NULL;
    const struct section *section = binary_section_at(table->binary, symbol->st_shndx);
    if (section && table->binary->header.e_type == ET_REL)
        symbol->st_value += section->header.sh_addr;
    return string_at(table->names, symbol->st_name);
}

bool section_relocation(const struct section *section, size_t index, GElf_Rela *relocation)
{
    GElf_Word type = section->header.sh_type;
    if ((type != SHT_RELA && type != SHT_REL) || index > INT_MAX)
        return false;
    Elf_Data *entries = elf_getdata(section->handle, NULL);
    if (type == SHT_RELA)
        return gelf_getrela(entries, (int)index, relocation);
    GElf_Rel plain;
    if (!gelf_getrel(entries, (int)index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}
