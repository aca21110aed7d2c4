#include "indexer/image/whole_binary.h"

#include "indexer/image/contents.h"
#include "indexer/image/instruction.h"
#include "indexer/image/sweep.h"

enum { NOT_CODE = ISA_COUNT, MOST_EMPTY_STATEMENTS = 256 };

bool whole_binary_open(struct whole_binary *whole, const char *path, struct error *error)
{
    static const struct search_paths usual_places = {0};
    *whole = (struct whole_binary){.set = modules_create(&usual_places)};
    whole->module = modules_add_file(whole->set, path, path, NULL, true);
    if (!module_open(whole->module))
        return fail(error, "cannot read %s: %s", path, whole->module->problem);
    const struct binary *binary = whole->module->contents->binary;
    whole->contents = bytes_of(binary->bytes, binary->size);
    build_id_text(&binary->build_id, whole->build_id);
    return true;
}

void whole_binary_close(struct whole_binary *whole)
{
    modules_destroy(whole->set);
    whole->set = NULL;
}

/* Arm's $a, $t, $x and $d mark where A32, Thumb, A64 and data begin. Returns whether there are
 * any. */
static bool add_mapping_symbols(const struct binary *binary, struct interval_map *code)
{
    static const char letters[] = "atxd";
    static const uint8_t kinds[] = {ISA_A32, ISA_THUMB, ISA_A64, NOT_CODE};
    struct symbol_table table = symbol_table_of(binary, binary_section(binary, ".symtab"));
    size_t before = code->count;
    for (size_t i = 0; i < table.count; i++) {
        GElf_Sym symbol;
        const char *name = symbol_table_get(&table, i, &symbol);
        const char *letter = name && name[0] == '$' && name[1] ? strchr(letters, name[1]) : NULL;
        const struct section *section = letter ? binary_section_at(binary, symbol.st_shndx) : NULL;
        if (!section || !section_is_code(section))
            continue;
        struct bytes bytes = section_bytes(binary, section);
        uint64_t start = section->header.sh_offset,
                 skip = symbol.st_value - section->header.sh_addr;
        if (skip < bytes_left(&bytes))
            vec_push(code, (struct interval_entry){start + skip, start + bytes_left(&bytes),
                                                   kinds[letter - letters]});
    }
    return code->count > before;
}

/* The values are instruction sets, or NOT_CODE. */
static bool find_code(const struct binary *binary, struct interval_map *code, struct error *error)
{
    unsigned machine = binary->header.e_machine;
    bool is_arm = machine == EM_ARM || machine == EM_AARCH64;
    if (!is_arm && machine != EM_X86_64 && machine != EM_386)
        return fail(error, "%s holds neither x86 nor Arm code", binary->path);
    binary_add_code_sections(binary,
                             is_arm              ? ISA_A64
                             : machine == EM_386 ? ISA_X86_32
                                                 : ISA_X86_64,
                             code);
    if (is_arm && !add_mapping_symbols(binary, code) && machine == EM_ARM)
        return fail(error,
                    "%s lacks the symbols that tell A32, Thumb and data apart; give the "
                    "file from before it was stripped",
                    binary->path);
    interval_map_seal(code);
    return true;
}

struct listing {
    const struct module *module;
    located_visitor *visit;
    void *context;
    bool found;
};

/* `range` is in one function, so bytes that are no instruction mislead only up to its end. */
static void list_part(struct listing *listing, const struct function *function,
                      struct interval range, enum isa isa)
{
    struct bytes rest = contents_bytes(listing->module->contents, range);
    uint8_t it_covers = 0;
    for (uint64_t offset = range.start; bytes_left(&rest);) {
        struct instruction instruction;
        const struct source_location *empty[MOST_EMPTY_STATEMENTS];
        struct located_instruction located = {offset, function, .empty.locations = empty};
        if (instruction_decode(isa, offset, rest.at, bytes_left(&rest), &instruction)) {
            if (isa == ISA_THUMB)
                thumb_follow_it(&it_covers, rest.at, &instruction);
            located.conditional = instruction.conditional && instruction.flow != FLOW_NEXT;
            module_locations(listing->module, offset, &instruction.size, 1, &located.location);
        } else {
            instruction.size = isa_alignment(isa);
        }
        if (located.location) {
            located.empty.count =
                module_empty_statements(listing->module, offset, empty, COUNT_OF(empty));
            listing->visit(listing->context, &located);
            listing->found = true;
        }
        bytes_take(&rest, instruction.size);
        offset += instruction.size;
    }
}

bool whole_binary_each_instruction(const struct whole_binary *whole, located_visitor *visit,
                                   void *context, struct error *error)
{
    struct listing listing = {whole->module, visit, context, false};
    struct interval_map code = {0};
    bool ok = find_code(whole->module->contents->binary, &code, error);
    vec_each (entry, &code) {
        enum isa isa = (enum isa)entry->value;
        for (uint64_t at = entry->start, end; ok && entry->value != NOT_CODE && at < entry->end;
             at = end) {
            const struct function *function = module_function_at(whole->module, at, isa, &end);
            end = MIN_OF(MAX_OF(end, at + 1), entry->end);
            /* What fills the space between two functions lies in the last line of the first. */
            if (!sweep_is_padding(whole->module->contents, (struct interval){at, end}, isa))
                list_part(&listing, function, (struct interval){at, end}, isa);
        }
    }
    vec_free(&code);
    return ok && (listing.found ||
                  fail(error, "%s has no source lines: give a build with debug information (-g)",
                       whole->module->path));
}
