#include "indexer/image/symbols.h"

#include <ctype.h>
#include <xxhash.h>

#include "indexer/image/loaded.h"

enum { HIDDEN_VERSION = 0x8000, LONGEST_SUFFIX = 16 };

/* The words of the header of Go's function table. */
enum { GO_COUNT = 0, GO_TEXT = 2, GO_NAMES = 3, GO_FUNCTIONS = 7, GO_FIELDS };
static const uint32_t GO_TABLE_MAGIC = 0xfffffff1;

/* Receives every defined symbol. Its `offset` is not set, and its name lasts as long as the
 * module or, if `transient`, as the call. */
struct visitor {
    void (*visit)(struct visitor *visitor, struct symbol *symbol, uint64_t address, bool is_code);
    const struct binary *binary;
    bool transient;
    struct symbols *symbols; /* for collect(), as is the next */
    struct arena *names;
    const char *wanted; /* for seek() */
    uint64_t address;
};

struct namesake {
    const struct symbol *symbol;
    struct namesake *next;
};

/* Without its version. */
static size_t symbol_name_length(const char *name)
{
    /* Go has module versions such as pkg@v1.2 in the middle of its names. */
    size_t length = strcspn(name, "@");
    if (!length || (name[length] && islower((unsigned char)name[length + 1])))
        length = strlen(name);
    return MIN_OF(length, (size_t)MAX_NAME_BYTES - LONGEST_SUFFIX);
}

char *symbol_name_copy(const char *name)
{
    return text_format("%.*s", (int)symbol_name_length(name), name);
}

/* Arm's mapping symbols ($a, $t, $d, $x) and an assembler's own labels name no function. */
static bool names_code(const struct binary *binary, const GElf_Sym *entry, const char *name)
{
    unsigned type = GELF_ST_TYPE(entry->st_info);
    if (type == STT_FUNC || type == STT_GNU_IFUNC)
        return entry->st_shndx == SHN_XINDEX ||
               section_is_code(binary_section_at(binary, entry->st_shndx));
    const struct section *section = binary_section_at(binary, entry->st_shndx);
    return type == STT_NOTYPE && name[0] != '$' && strncmp(name, ".L", 2) != 0 &&
           section_is_code(section) &&
           entry->st_value - section->header.sh_addr < section->header.sh_size;
}

static void visit_table(struct visitor *visitor, const struct binary *binary, const char *name)
{
    const struct section *section = binary_section(binary, name);
    struct symbol_table table = symbol_table_of(binary, section);
    bool dynamic = section && section->header.sh_type == SHT_DYNSYM;
    struct bytes versions =
        section_bytes(binary, dynamic ? binary_section(binary, ".gnu.version") : NULL);
    uint32_t source = 1;
    for (size_t i = 0; i < table.count; i++) {
        GElf_Sym entry;
        struct symbol symbol = {.name = symbol_table_get(&table, i, &entry),
                                .old_version = bytes_u16(&versions) & HIDDEN_VERSION};
        if (!symbol.name)
            break;
        symbol.type = GELF_ST_TYPE(entry.st_info);
        symbol.binding = GELF_ST_BIND(entry.st_info);
        source += symbol.type == STT_FILE;
        if (symbol.type == STT_FILE || entry.st_shndx == SHN_UNDEF || !entry.st_name)
            continue;
        symbol.size = (uint32_t)MIN_OF(entry.st_size, UINT32_MAX);
        symbol.source = symbol.binding == STB_LOCAL ? source : 0;
        bool is_code = names_code(binary, &entry, symbol.name);
        if (is_code)
            entry.st_value = binary_code_address(binary, entry.st_value);
        visitor->visit(visitor, &symbol, entry.st_value, is_code);
    }
}

/* A line is "ADDRESS TYPE NAME", and then the kernel module if there is one. */
static void visit_kallsyms(struct visitor *visitor, const char *path)
{
    const char *problem;
    struct binary *file = binary_open(path, false, &problem);
    if (!file)
        return;
    char *text = alloc_zeroed(file->size + 1, 1), *rest = memcpy(text, file->bytes, file->size);
    binary_close(file);
    visitor->transient = true;
    for (char *line; (line = strsep(&rest, "\n"));) {
        uint64_t address = strtoull(line, &line, 16);
        if (line[0] != ' ' || !line[1] || line[2] != ' ')
            continue;
        char type = line[1], *name = line + 3;
        name[strcspn(name, " \t\r")] = '\0';
        struct symbol symbol = {.name = name,
                                .type = STT_FUNC,
                                .binding = type == 'T'   ? STB_GLOBAL
                                           : type == 't' ? STB_LOCAL
                                                         : STB_WEAK};
        visitor->visit(visitor, &symbol, address, strchr("TtWw", type) && !strchr("$", name[0]));
    }
    visitor->transient = false;
    free(text);
}

/* A stripped Go program keeps its runtime's table of functions. This is the form of Go 1.18 on. */
static void visit_go_table(struct visitor *visitor, const struct binary *binary)
{
    const struct section *section = binary_section(binary, ".gopclntab");
    section = section ? section : binary_section(binary, ".data.rel.ro.gopclntab");
    const struct section *text = binary_section(binary, ".text");
    const struct bytes table = section_bytes(binary, section);
    struct bytes header = table;
    if (!text || (bytes_u32(&header) | 1) != GO_TABLE_MAGIC)
        return;
    bytes_take(&header, 4);
    uint64_t fields[GO_FIELDS];
    for (size_t i = 0; i < GO_FIELDS; i++)
        fields[i] = bytes_integer(&header, binary_word_size(binary));
    uint64_t base = fields[GO_TEXT] ? fields[GO_TEXT] : text->header.sh_addr;
    struct bytes names = bytes_from(table, fields[GO_NAMES]);
    struct bytes functions = bytes_from(table, fields[GO_FUNCTIONS]), index = functions;
    uint32_t start = bytes_u32(&index);
    for (uint64_t i = 0; i < fields[GO_COUNT] && !index.overrun; i++) {
        struct bytes function = bytes_from(functions, (uint64_t)bytes_u32(&index) + 4);
        struct bytes name = bytes_from(names, bytes_u32(&function));
        uint32_t end = bytes_u32(&index);
        struct symbol symbol = {.name = bytes_text(&name), .size = end - start, .type = STT_FUNC};
        if (symbol.name[0] && start < end)
            visitor->visit(visitor, &symbol, base + start, true);
        start = end;
    }
}

static void visit_module(struct visitor *visitor, const struct module *module)
{
    const struct binary *binary = visitor->binary = module->contents->binary;
    if (!binary || !binary->is_elf)
        return;
    if (module->contents->kallsyms) {
        visit_kallsyms(visitor, module->contents->kallsyms);
        return;
    }
    const struct binary *debug = search_debug_file(module);
    const struct binary *fullest = debug && binary_section(debug, ".symtab") ? debug : binary;
    if (binary_section(fullest, ".symtab"))
        visit_table(visitor, fullest, ".symtab");
    else
        visit_go_table(visitor, binary);
    visit_table(visitor, binary, ".dynsym");
}

static void collect(struct visitor *visitor, struct symbol *symbol, uint64_t address, bool is_code)
{
    symbol->offset = is_code ? binary_offset(visitor->binary, address) : UNKNOWN;
    if (symbol->offset == UNKNOWN)
        return;
    if (visitor->transient)
        symbol->name = arena_text(visitor->names, symbol->name);
    vec_push(&visitor->symbols->all, *symbol);
}

void symbols_read(struct symbols *symbols, const struct module *module)
{
    visit_module(&(struct visitor){.visit = collect,
                                   .symbols = symbols,
                                   .names = &module->contents->symbol_names},
                 module);
    vec_sort_by_key(&symbols->all);
}

void symbols_free(struct symbols *symbols)
{
    vec_free(&symbols->all);
    map_free(&symbols->by_name);
    arena_free(&symbols->memory);
}

static void seek(struct visitor *visitor, struct symbol *symbol, uint64_t address, bool is_code)
{
    (void)is_code;
    if (visitor->address == UNKNOWN && !strcmp(symbol->name, visitor->wanted))
        visitor->address = address;
}

uint64_t module_symbol_address(const struct module *module, const char *name)
{
    struct visitor visitor = {.visit = seek, .wanted = name, .address = UNKNOWN};
    const struct module *root = module_lock(module);
    visit_module(&visitor, root);
    module_unlock(root);
    return visitor.address;
}

struct aliases symbols_at(const struct symbols *symbols, uint64_t offset)
{
    size_t end = vec_count_up_to(&symbols->all, offset), first = end;
    while (first && symbols->all.data[first - 1].offset == offset)
        first--;
    if (first == end)
        return (struct aliases){0};
    return (struct aliases){symbols->all.data + first, symbols->all.data + end};
}

/* Lower is better: malloc beats __libc_malloc, puts beats _IO_puts, and free beats cfree. */
static uint64_t rank(const struct symbol *symbol)
{
    size_t length = symbol_name_length(symbol->name);
    const char *version = symbol->name + length;
    bool faults[] = {
        symbol->type != STT_GNU_IFUNC,
        symbol->type == STT_NOTYPE && !symbol->size,
        symbol->binding == STB_LOCAL,
        symbol->old_version || (version[0] == '@' && version[1] != '@'),
        symbol->name[0] == '_',
        symbol->name[0] == '_' && symbol->name[1] == '_',
        symbol->binding == STB_WEAK,
    };
    uint64_t rank = 0;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        rank = rank << 1 | faults[i];
    return rank << 32 | length;
}

const struct symbol *aliases_best(struct aliases aliases)
{
    const struct symbol *best = aliases.first;
    for (const struct symbol *symbol = best; symbol != aliases.end; symbol++) {
        int order = symbol == best ? 1 : ORDER_OF(rank(symbol), rank(best));
        if (order < 0 || (!order && strcmp(symbol->name, best->name) < 0))
            best = symbol;
    }
    return best;
}

/* The length of NAME in NAME.cold or NAME.cold.N; 0 for any other name. */
static size_t cold_parent_length(const char *name)
{
    for (const char *mark = name; (mark = strstr(mark, ".cold")); mark++) {
        const char *rest = mark + strlen(".cold");
        if (!rest[0] || (rest[0] == '.' && isdigit((unsigned char)rest[1])))
            return (size_t)(mark - name);
    }
    return 0;
}

static void index_names(struct symbols *symbols)
{
    vec_each (symbol, &symbols->all) {
        uint64_t key = XXH3_64bits(symbol->name, symbol_name_length(symbol->name));
        struct namesake namesake = {symbol, map_get(&symbols->by_name, key)};
        map_put(&symbols->by_name, key, arena_copy(&symbols->memory, &namesake, sizeof namesake));
    }
}

/* Static functions can share a name. The parent is the one in the part's own source file, or the
 * global one, or one that the linker made local and so moved to the end of the table. */
static uint64_t remoteness(const struct symbol *part, const struct symbol *candidate)
{
    if (part->source && candidate->source == part->source)
        return 0;
    if (candidate->binding != STB_LOCAL)
        return 1;
    if (candidate->source)
        return 2 + (uint64_t)(UINT32_MAX - candidate->source);
    return 2 + MAX_OF(part->offset, candidate->offset) - MIN_OF(part->offset, candidate->offset);
}

const struct symbol *symbols_cold_parent(struct symbols *symbols, const struct symbol *symbol)
{
    size_t length = cold_parent_length(symbol->name);
    if (!length)
        return NULL;
    if (!symbols->by_name.count)
        index_names(symbols);
    const struct symbol *best = NULL;
    for (const struct namesake *each =
             map_get(&symbols->by_name, XXH3_64bits(symbol->name, length));
         each; each = each->next) {
        if (!best || remoteness(symbol, each->symbol) < remoteness(symbol, best))
            best = each->symbol;
    }
    return best;
}
