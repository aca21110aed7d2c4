/* Decides which function owns each instruction. In order of trust: PLT stubs, symbols, .eh_frame,
 * and a sweep of what those leave uncovered. */
#include <inttypes.h>
#include <limits.h>

#include "indexer/image/demangle.h"
#include "indexer/image/eh_frame.h"
#include "indexer/image/loaded.h"
#include "indexer/image/ocaml.h"
#include "indexer/image/plt.h"
#include "indexer/image/roles.h"
#include "indexer/image/sweep.h"
#include "indexer/image/symbols.h"

/* A memory dump can be far larger than the code in it, so sweeps are bounded. Callers are sought
 * in the whole module only if a fair share of it is uncovered. */
enum { SWEEP_WINDOW = 16 << 20, LARGEST_SWEPT_MODULE = 4 * SWEEP_WINDOW, FAIR_SHARE = 8 };
enum { FUNCTION_ALIGNMENT = 16 };

struct named_function {
    struct function function;
    struct aliases aliases;
    const char *symbol; /* NULL: it is named after its place */
    const char *suffix;
    struct symbol copies[]; /* of the aliases, which outlive the table */
};

/* What sweeping found, for one instruction set. */
struct swept {
    bool calls_sought;
    struct offsets calls; /* of the whole module, sorted */
    struct map gaps;      /* by start: the struct offsets of its functions */
};

struct functions {
    const struct module *module;
    struct interval_map sections; /* of code */
    struct plt plt;
    struct symbols symbols;
    struct interval_map named; /* the value is the offset of the symbol */
    struct unwind_table unwind;
    bool sweep_all;
    struct swept swept[ISA_COUNT];
    struct map owners; /* struct named_function, by the start of a part, which may be a cold one */

    /* The last answer: new blocks tend to be near each other. */
    struct interval recent_range;
    enum isa recent_isa;
    struct named_function *recent;
};

static void find_sections(struct functions *functions)
{
    const struct module_contents *contents = functions->module->contents;
    struct interval_map *sections = &functions->sections;
    const struct binary *binary = contents->binary;
    if (binary && binary->is_elf) {
        binary_add_code_sections(binary, 0, sections);
        if (!sections->count) {
            vec_each (segment, &binary->addresses)
                vec_push(sections, *segment);
        }
    } else {
        vec_push(sections,
                 (struct interval_entry){contents->offset, contents->offset + contents->size, 0});
    }
    interval_map_seal(sections);
}

/* A symbol without a size reaches to whatever comes next. Inside another function, one without a
 * type is only a label. */
static void place_symbols(struct functions *functions)
{
    struct interval_map *named = &functions->named;
    const struct symbol *all = functions->symbols.all.data;
    size_t count = functions->symbols.all.count, open = SIZE_MAX;
    uint64_t covered = 0;
    for (size_t i = 0; i < count;) {
        uint64_t start = all[i].offset, size = 0;
        bool typed = false;
        for (; i < count && all[i].offset == start; i++) {
            size = MAX_OF(size, all[i].size);
            typed |= all[i].type != STT_NOTYPE;
        }
        struct interval range = {0, UINT64_MAX};
        interval_map_find(&functions->sections, start, &range);
        if (size) {
            range.end = MIN_OF(range.end, start + size);
            covered = MAX_OF(covered, range.end);
        } else {
            const struct interval_entry *unwound =
                interval_map_find(&functions->unwind.by_offset, start, &range);
            if (!typed && (start < covered || (unwound && unwound->start != start)))
                continue;
            if (start < covered)
                range.end = MIN_OF(range.end, covered);
        }
        if (open != SIZE_MAX)
            named->data[open].end = MIN_OF(named->data[open].end, start);
        open = size ? SIZE_MAX : named->count;
        vec_push(named, (struct interval_entry){start, range.end, start});
    }
    interval_map_seal(named);
}

static uint64_t total_size(const struct interval_map *intervals)
{
    uint64_t size = 0;
    vec_each (entry, intervals)
        size += entry->end - entry->start;
    return size;
}

static struct functions *functions_create(const struct module *module)
{
    struct functions *functions = alloc_zeroed(1, sizeof *functions);
    functions->module = module;
    find_sections(functions);
    const struct binary *binary = module->contents->binary;
    if (binary && binary->is_elf) {
        plt_read(&functions->plt, binary);
        unwind_table_read(&functions->unwind, binary);
        symbols_read(&functions->symbols, module);
        place_symbols(functions);
    }
    uint64_t code = total_size(&functions->sections);
    uint64_t named = total_size(&functions->named),
             unwound = total_size(&functions->unwind.by_offset);
    functions->sweep_all =
        code <= LARGEST_SWEPT_MODULE && MAX_OF(named, unwound) < code - code / FAIR_SHARE;
    return functions;
}

void functions_destroy(struct functions *functions)
{
    if (!functions)
        return;
    for (struct swept *swept = functions->swept; swept < functions->swept + ISA_COUNT; swept++) {
        map_each (gap, &swept->gaps)
            vec_free((struct offsets *)gap->value);
        map_free_all(&swept->gaps);
        vec_free(&swept->calls);
    }
    vec_free(&functions->sections);
    vec_free(&functions->named);
    plt_free(&functions->plt);
    symbols_free(&functions->symbols);
    unwind_table_free(&functions->unwind);

    map_free(&functions->owners);

    free(functions);
}

static const char *suffix_of(const struct symbol *symbol)
{
    return symbol->type == STT_GNU_IFUNC ? "@ifunc" : "";
}

/* Stripping takes a thunk's name, but it still starts by calling over `pause; lfence; jmp`. */
static bool starts_as_retpoline(const struct function *function)
{
    uint8_t code[10];
    return module_read(function->module, function->offset, code, sizeof code) == sizeof code &&
           code[0] == 0xe8 && !memcmp(code + 2, "\0\0\0\xf3\x90\x0f\xae\xe8", 8);
}

/* GCC's -mharden-sls turns `blr` into a call of `mov x16, xN; br x16`, which it puts at the end
 * of the calling function, before a barrier or the next such thunk. */
static bool is_sls_thunk(const struct module *module, uint64_t offset)
{
    const uint32_t mov_x16 = 0xaa0003f0, source = 31 << 16, br_x16 = 0xd61f0200;
    const uint32_t dsb = 0xd5033f9f, sb = 0xd50330ff;
    uint32_t code[3];
    return module_read(module, offset, (uint8_t *)code, sizeof code) == sizeof code &&
           (code[0] & ~source) == mov_x16 && code[1] == br_x16 &&
           (code[2] == dsb || code[2] == sb || (code[2] & ~source) == mov_x16);
}

static void describe_function(const struct functions *functions, struct named_function *named)
{
    struct function *function = &named->function;
    const struct symbol *best = aliases_best(named->aliases);
    if (!best) {
        bool is_thunk =
            starts_as_retpoline(function) || is_sls_thunk(function->module, function->offset);
        function->role = is_thunk ? ROLE_STUB : ROLE_PLAIN;
        return;
    }
    named->symbol = best->name;
    named->suffix = suffix_of(best);
    for (const struct symbol *alias = named->aliases.first;
         alias != named->aliases.end && function->role == ROLE_PLAIN && !named->suffix[0];
         alias++) {
        char *name = symbol_name_copy(alias->name);
        function->role = roles_find(functions->module->contents->set->roles, name);
        free(name);
    }
}

static void describe_stub(const struct functions *functions, const struct stub *stub,
                          struct named_function *named)
{
    const struct symbol *ifunc = aliases_best(symbols_at(&functions->symbols, stub->resolver));
    named->function.role = stub->is_header ? ROLE_LAZY_BINDER : ROLE_STUB;
    named->symbol = stub->is_header ? ".plt" : ifunc ? ifunc->name : stub->target;
    named->suffix = stub->is_header ? "" : "@plt";
}

static struct named_function *function_with_entry(struct functions *functions, uint64_t entry)
{
    struct module_contents *contents = functions->module->contents;
    struct named_function *named = map_get(&contents->functions_by_entry, entry);
    if (named)
        return named;
    const struct interval_entry *stub = interval_map_find(&functions->plt.by_offset, entry, NULL);
    struct aliases aliases = stub ? (struct aliases){0} : symbols_at(&functions->symbols, entry);
    size_t count = aliases.first ? (size_t)(aliases.end - aliases.first) : 0;
    named = alloc_zeroed(1, sizeof *named + count * sizeof *named->copies);
    named->function = (struct function){.module = functions->module, .offset = entry};
    if (count)
        named->aliases =
            (struct aliases){memcpy(named->copies, aliases.first, count * sizeof *named->copies),
                             named->copies + count};
    if (stub)
        describe_stub(functions, &functions->plt.stubs.data[stub->value], named);
    else
        describe_function(functions, named);
    map_put(&contents->functions_by_entry, entry, named);
    return named;
}

/* GCC describes a cold part right after its parent, and linkers keep that order while they move
 * the code itself in front of all other code. Only on x86 does it split functions by default. */
static uint64_t unnamed_part_entry(const struct functions *functions, uint64_t start)
{
    const struct module_contents *contents = functions->module->contents;
    const struct interval_entry *entry =
        interval_map_find(&functions->unwind.by_offset, start, NULL);
    if (!entry || !entry->value || entry->start != start)
        return start;
    const struct unwind_entry *part = &functions->unwind.entries.data[entry->value];
    struct interval parent = part[-1].code;
    /* Inline functions move too. They are aligned and padded, while cold parts are packed. */
    bool packed = start % FUNCTION_ALIGNMENT ||
                  (part->code.end % FUNCTION_ALIGNMENT &&
                   interval_map_find(&functions->unwind.by_offset, part->code.end, NULL));
    bool moved = start < parent.start && (packed || part->mid_frame);
    if ((!moved && !part->mid_frame) ||
        interval_map_find(&functions->plt.by_offset, parent.start, NULL))
        return start;
    unsigned machine = contents->binary->header.e_machine;
    enum isa isa = machine == EM_X86_64 ? ISA_X86_64 : machine == EM_386 ? ISA_X86_32 : ISA_A64;
    bool linked = (moved && part->mid_frame) ||
                  (machine != EM_ARM && (sweep_jumps_into(contents, part->code, isa, parent) ||
                                         sweep_jumps_into(contents, parent, isa, part->code)));
    return linked ? parent.start : start;
}

static struct named_function *owner_of_part(struct functions *functions, uint64_t start)
{
    struct named_function *owner = map_get(&functions->owners, start);
    if (owner)
        return owner;
    const struct symbol *symbol = aliases_best(symbols_at(&functions->symbols, start));
    const struct symbol *parent = symbol ? symbols_cold_parent(&functions->symbols, symbol) : NULL;
    uint64_t entry = parent   ? parent->offset
                     : symbol ? start
                              : unnamed_part_entry(functions, start);
    owner = function_with_entry(functions, entry);
    map_put(&functions->owners, start, owner);
    return owner;
}

/* Constructors and destructors are called too, by the loader. Then sorts the calls. */
static void finish_calls(const struct binary *binary, struct offsets *calls)
{
    for (size_t i = 0; binary && i < binary->sections.count; i++) {
        const struct section *section = &binary->sections.data[i];
        if (section->header.sh_type != SHT_INIT_ARRAY && section->header.sh_type != SHT_FINI_ARRAY)
            continue;
        for (struct bytes table = section_bytes(binary, section); bytes_left(&table);) {
            uint64_t address = bytes_integer(&table, binary_word_size(binary));
            vec_push(calls, binary_offset(binary, binary_code_address(binary, address)));
        }
    }
    vec_sort_by_key(calls);
}

static const struct offsets *sweep_gap(struct functions *functions, struct interval gap,
                                       enum isa isa)
{
    const struct module_contents *contents = functions->module->contents;
    struct swept *swept = &functions->swept[isa];
    struct offsets *starts = map_get(&swept->gaps, gap.start);
    if (starts)
        return starts;
    if (!functions->sweep_all) {
        swept->calls.count = 0;
        sweep_calls(contents, gap, isa, &swept->calls);
        finish_calls(contents->binary, &swept->calls);
    } else if (!swept->calls_sought) {
        vec_each (section, &functions->sections)
            sweep_calls(contents, (struct interval){section->start, section->end}, isa,
                        &swept->calls);
        finish_calls(contents->binary, &swept->calls);
        swept->calls_sought = true;
    }
    starts = alloc_zeroed(1, sizeof *starts);
    sweep_functions(contents, gap, isa, &swept->calls, starts);
    map_put(&swept->gaps, gap.start, starts);
    return starts;
}

/* `same` is the gap on entry. */
static uint64_t entry_in_gap(struct functions *functions, uint64_t offset, enum isa isa,
                             struct interval *same)
{
    if (same->end - same->start > SWEEP_WINDOW) {
        same->start += (offset - same->start) / SWEEP_WINDOW * SWEEP_WINDOW;
        same->end = same->start + MIN_OF(same->end - same->start, SWEEP_WINDOW);
    }
    const struct offsets *starts = sweep_gap(functions, *same, isa);
    size_t after = vec_count_up_to(starts, offset);
    same->start = starts->data[after - 1];
    if (after < starts->count)
        same->end = starts->data[after];
    return same->start;
}

static struct named_function *find_function(struct functions *functions, uint64_t offset,
                                            enum isa isa, struct interval *same)
{
    *same = (struct interval){0, UINT64_MAX};
    const struct interval_entry *entry = interval_map_find(&functions->plt.by_offset, offset, same);
    if (entry)
        return function_with_entry(functions, functions->plt.stubs.data[entry->value].offset);
    if ((entry = interval_map_find(&functions->named, offset, same)))
        return owner_of_part(functions, entry->value);
    if ((entry = interval_map_find(&functions->unwind.by_offset, offset, same)))
        return owner_of_part(functions, functions->unwind.entries.data[entry->value].code.start);
    interval_map_find(&functions->sections, offset, same);
    return function_with_entry(functions, entry_in_gap(functions, offset, isa, same));
}

/* The caller unlocks `functions->module`. */
static struct functions *lock_functions(const struct module *module)
{
    const struct module *root = module_lock(module);
    if (!root->contents->functions)
        root->contents->functions = functions_create(root);
    return root->contents->functions;
}

uint64_t module_landing_pad(const struct module *module, uint64_t return_offset)
{
    struct functions *functions = lock_functions(module);
    struct module_contents *contents = functions->module->contents;
    uint64_t pad = unwind_landing_pad(&functions->unwind, contents->binary, return_offset - 1);
    module_unlock(functions->module);
    return pad;
}

uint64_t module_try_size(const struct module *module, uint64_t offset)
{
    struct functions *functions = lock_functions(module);
    struct module_contents *contents = functions->module->contents;
    const struct interval_entry *entry = interval_map_find(&functions->named, offset, NULL);
    const struct symbol *symbol =
        entry ? aliases_best(symbols_at(&functions->symbols, entry->value)) : NULL;
    uint64_t size = 0;
    if (symbol && !strncmp(symbol->name, "caml", 4))
        size = ocaml_try_size(contents_bytes(contents, (struct interval){entry->value, offset}),
                              contents->binary->header.e_machine);
    module_unlock(functions->module);
    return size;
}

struct function *module_function_at(const struct module *module, uint64_t offset, enum isa isa,
                                    uint64_t *end)
{
    struct functions *functions = lock_functions(module);
    if (!interval_holds(functions->recent_range, offset) || isa != functions->recent_isa) {
        functions->recent = find_function(functions, offset, isa, &functions->recent_range);
        functions->recent_isa = isa;
    }
    struct function *function = &functions->recent->function;
    *end = functions->recent_range.end;
    for (uint64_t back = 0; isa == ISA_A64 && back <= MIN_OF(offset, 4); back += 4)
        if (is_sls_thunk(functions->module, offset - back))
            function = &function_with_entry(functions, offset - back)->function;
    module_unlock(functions->module);
    return function;
}

static char *shown_name(const char *symbol, const char *suffix)
{
    char *plain = symbol_name_copy(symbol), *name = demangle(plain);
    free(plain);
    if (!suffix[0])
        return name;
    char *whole = text_format("%.*s%s", (int)(MAX_NAME_BYTES - 1 - strlen(suffix)), name, suffix);
    free(name);
    return whole;
}

char *function_display_name(const struct function *function)
{
    if (function->stored_name)
        return text_copy(function->stored_name);
    const struct named_function *named = (const struct named_function *)function;
    module_note_use(function->module);
    if (named->symbol && named->symbol[0])
        return shown_name(named->symbol, named->suffix);
    const char *path = function->module->path;
    return text_format("%.*s+0x%" PRIx64, PATH_MAX, path[0] == '[' ? path : basename(path),
                       function->offset);
}

void function_each_alias(const struct function *function,
                         void (*each)(void *context, const char *name), void *context)
{
    if (function->stored_name)
        return;
    const struct named_function *named = (const struct named_function *)function;
    module_note_use(function->module);
    char *ocaml = named->symbol ? ocaml_demangle(named->symbol) : NULL;
    if (ocaml) /* other tools show the symbol, which also tells shadowed functions apart */
        each(context, named->symbol);
    free(ocaml);
    struct map symbols = {0}, names = {0}; /* both tables of a file may list one symbol */
    for (const struct symbol *alias = named->aliases.first; alias != named->aliases.end; alias++) {
        if ((named->symbol && !strcmp(alias->name, named->symbol)) ||
            map_get(&symbols, text_key(alias->name)))
            continue;
        map_put(&symbols, text_key(alias->name), (void *)alias);
        if (!names.count) {
            char *own = function_display_name(function);
            map_put(&names, text_key(own), own);
        }
        char *name = shown_name(alias->name, suffix_of(alias));
        if (map_get(&names, text_key(name))) {
            free(name);
            continue;
        }
        map_put(&names, text_key(name), name);
        each(context, name);
    }
    map_free(&symbols);
    map_free_all(&names);
}
