/* Source lines and inlined frames. A compilation unit is read when its code is first asked for. */
#include <dwarf.h>
#include <xxhash.h>

#include "indexer/image/contents.h"
#include "indexer/image/demangle.h"
#include "indexer/image/dwarf_file.h"
#include "indexer/image/loaded.h"

enum { MAX_NESTING = 4 * MAX_INLINE_DEPTH, NO_SCOPE = -1 };

/* One inlined call. */
struct scope {
    Dwarf_Die die;
    ptrdiff_t parent; /* an index of the unit's scopes, or NO_SCOPE */
    const char *name; /* NULL until it is needed; the same goes for `call` */
    const struct source_location *call;
    uint16_t call_number;
};

struct unit {
    Dwarf_Die die;
    const char *folder;
    vec(struct scope) scopes;
    struct map calls_on_line;      /* counts, while the scopes are read */
    struct interval_map innermost; /* by address; the value is an index of `scopes`, or NO_SCOPE */
};

struct lines {
    const struct binary *code;
    struct binary *shared_binary;
    struct dwarf_file file, shared;
    /* Units by address; the value is the offset of the unit's entry. .debug_aranges is optional
     * for each unit, so those that it does not list are read too, when an address is not in it. */
    struct interval_map listed, unlisted;
    bool unlisted_read;
    struct map units; /* by the offset of their entry */
    struct map paths; /* one of the texts, by the address of libdw's name for the file */
    struct locations *locations;
};

static const char *intern_text(struct lines *lines, const char *text)
{
    uint64_t key = text_key(text);
    char *copy = map_get(&lines->locations->texts, key);
    if (!copy) {
        size_t length = strnlen(text, MAX_NAME_BYTES - 1);
        copy = memcpy(arena_alloc(&lines->locations->memory, length + 1), text, length);
        map_put(&lines->locations->texts, key, copy);
    }
    return copy;
}

static const char *intern_path(struct lines *lines, const struct unit *unit, const char *name)
{
    const char *path = map_get(&lines->paths, (uintptr_t)name);
    if (path)
        return path;
    /* libdw has put the unit's folder in front of some names, even where that is relative. */
    size_t length = unit->folder ? strlen(unit->folder) : 0;
    bool whole =
        !length || name[0] == '/' || (!strncmp(name, unit->folder, length) && name[length] == '/');
    char *joined = whole ? NULL : text_format("%s/%s", unit->folder, name);
    path = intern_text(lines, whole ? name : joined);
    free(joined);
    map_put(&lines->paths, (uintptr_t)name, (void *)path);
    return path;
}

/* Puts `wanted` in `scope`, which must be resolved unless it is NULL. */
static const struct source_location *
intern_location(struct lines *lines, struct source_location wanted, const struct scope *scope)
{
    wanted.inlined = scope ? scope->name : NULL;
    wanted.caller = scope ? scope->call : NULL;
    uintptr_t fields[] = {(uintptr_t)wanted.file,   (uintptr_t)wanted.inlined,
                          (uintptr_t)wanted.caller, wanted.line,
                          wanted.call_number,       wanted.is_statement};
    uint64_t key = XXH3_64bits(fields, sizeof fields);
    struct source_location *location = map_get(&lines->locations->by_hash, key);
    if (!location) {
        location = arena_copy(&lines->locations->memory, &wanted, sizeof wanted);
        map_put(&lines->locations->by_hash, key, location);
    }
    return location;
}

/* A linker leaves the ranges of the functions that it dropped at address 0 or -1. */
static void add_range(const struct lines *lines, struct interval_map *intervals,
                      struct interval_entry entry)
{
    if (entry.start < entry.end && binary_offset(lines->code, entry.start) != UNKNOWN &&
        (entry.start || lines->code->header.e_type != ET_DYN))
        vec_push(intervals, entry);
}

static void add_ranges(const struct lines *lines, struct interval_map *intervals, Dwarf_Die *die,
                       uint64_t value)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        add_range(lines, intervals, (struct interval_entry){start, end, value});
}

static void read_listed_units(struct lines *lines)
{
    Dwarf_Aranges *ranges;
    size_t count;
    if (dwarf_getaranges(lines->file.dwarf, &ranges, &count))
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off unit;
        if (!dwarf_getarangeinfo(dwarf_onearange(ranges, i), &start, &size, &unit))
            add_range(lines, &lines->listed, (struct interval_entry){start, start + size, unit});
    }
    interval_map_seal(&lines->listed);
}

static void read_unlisted_units(struct lines *lines)
{
    struct map listed = {0};
    vec_each (entry, &lines->listed)
        map_put(&listed, entry->value, entry);
    size_t header;
    for (Dwarf_Off at = 0, next;
         !dwarf_nextcu(lines->file.dwarf, at, &next, &header, NULL, NULL, NULL); at = next) {
        Dwarf_Die die;
        if (!map_get(&listed, at + header) && dwarf_offdie(lines->file.dwarf, at + header, &die))
            add_ranges(lines, &lines->unlisted, &die, at + header);
    }
    map_free(&listed);
    interval_map_seal(&lines->unlisted);
    lines->unlisted_read = true;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

/* Where the search for inlined calls has got to. */
struct nesting {
    ptrdiff_t scope;
    Dwarf_Off holder;   /* the entry of the function or inlined call */
    const void *origin; /* of that function */
    unsigned depth, inline_depth;
    bool types_hold_code; /* true inside a function, and everywhere in Rust */
};

static bool may_hold_code(Dwarf_Die *die, int tag, const struct nesting *nesting)
{
    switch (tag) {
    case DW_TAG_subprogram:
        return !dwarf_hasattr(die, DW_AT_declaration);
    case DW_TAG_inlined_subroutine:
        return nesting->inline_depth + 1 < MAX_INLINE_DEPTH;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return nesting->types_hold_code;
    default:
        return tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
               tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
    }
}

/* The same for all copies of a function. */
static const void *origin_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin)
               ? origin.addr
               : die->addr;
}

static uint16_t number_call(struct unit *unit, Dwarf_Die *die, const struct nesting *outer)
{
    const void *origin = origin_of(die);
    Dwarf_Word line = number_attribute(die, DW_AT_call_line);
    /* GCC places the call of a function's own part at the function's name. */
    if (origin == outer->origin && line == number_attribute(die, DW_AT_decl_line) &&
        number_attribute(die, DW_AT_call_column) == number_attribute(die, DW_AT_decl_column))
        return CALL_OF_OWN_PART;
    const uint64_t fields[] = {outer->holder, (uintptr_t)origin, line};
    uint64_t key = XXH3_64bits(fields, sizeof fields);
    size_t earlier = map_get_number(&unit->calls_on_line, key);
    map_put_number(&unit->calls_on_line, key, earlier + 1);
    return (uint16_t)(earlier % CALL_OF_OWN_PART);
}

static void read_scopes(const struct lines *lines, struct unit *unit, Dwarf_Die *parent,
                        struct nesting outer)
{
    Dwarf_Die die;
    if (outer.depth++ == MAX_NESTING || dwarf_child(parent, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        if (!may_hold_code(&die, tag, &outer))
            continue;
        struct nesting inner = outer;
        if (tag == DW_TAG_subprogram) {
            inner = (struct nesting){
                NO_SCOPE, dwarf_dieoffset(&die), origin_of(&die), outer.depth, 0, true};
        } else if (tag == DW_TAG_inlined_subroutine) {
            inner.scope = (ptrdiff_t)unit->scopes.count;
            inner.holder = dwarf_dieoffset(&die);
            inner.origin = origin_of(&die);
            inner.inline_depth++;
            vec_push(&unit->scopes, (struct scope){.die = die,
                                                   .parent = outer.scope,
                                                   .call_number = number_call(unit, &die, &outer)});
            add_ranges(lines, &unit->innermost, &die, (uint64_t)inner.scope);
        }
        read_scopes(lines, unit, &die, inner);
    } while (!dwarf_siblingof(&die, &die));
}

/* Narrows `same` as interval_map_find() does. */
static struct unit *find_unit(struct lines *lines, uint64_t address, struct interval *same)
{
    const struct interval_entry *entry = interval_map_find(&lines->listed, address, same);
    if (!entry && !lines->unlisted_read)
        read_unlisted_units(lines);
    if (!entry && !(entry = interval_map_find(&lines->unlisted, address, same)))
        return NULL;
    struct unit *unit = map_get(&lines->units, entry->value);
    Dwarf_Die die;
    if (unit || !dwarf_offdie(lines->file.dwarf, entry->value, &die))
        return unit;
    unit = alloc_zeroed(1, sizeof *unit);
    unit->die = die;
    unit->folder = text_attribute(&die, DW_AT_comp_dir);
    bool is_rust = number_attribute(&die, DW_AT_language) == DW_LANG_Rust;
    read_scopes(lines, unit, &die, (struct nesting){.scope = NO_SCOPE, .types_hold_code = is_rust});
    map_free(&unit->calls_on_line);
    interval_map_seal(&unit->innermost);
    map_put(&lines->units, entry->value, unit);
    return unit;
}

/* A C function's linkage name is an internal alias at best, so only a mangled one is used. */
static const char *inlined_name(struct lines *lines, Dwarf_Die *die)
{
    const char *symbol = text_attribute(die, DW_AT_linkage_name);
    symbol = symbol ? symbol : text_attribute(die, DW_AT_MIPS_linkage_name);
    const char *name = text_attribute(die, DW_AT_name);
    char *demangled = symbol ? demangle(symbol) : NULL;
    if (demangled && (!name || strcmp(demangled, symbol) != 0))
        name = demangled;
    name = intern_text(lines, name ? name : "??");
    free(demangled);
    return name;
}

static const struct scope *resolve_scope(struct lines *lines, struct unit *unit, ptrdiff_t index)
{
    if (index == NO_SCOPE)
        return NULL;
    struct scope *scope = &unit->scopes.data[index];
    if (scope->name)
        return scope;
    Dwarf_Files *files;
    const char *file = NULL;
    if (!dwarf_getsrcfiles(&unit->die, &files, NULL))
        file = dwarf_filesrc(files, number_attribute(&scope->die, DW_AT_call_file), NULL, NULL);
    struct source_location call = {.file = file ? intern_path(lines, unit, file)
                                                : intern_text(lines, "??"),
                                   .line = (uint32_t)number_attribute(&scope->die, DW_AT_call_line),
                                   .call_number = scope->call_number,
                                   .is_statement = true};
    scope->call = intern_location(lines, call, resolve_scope(lines, unit, scope->parent));
    scope->name = inlined_name(lines, &scope->die);
    return scope;
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
    return address;
}

/* GCC gives an address several rows, and marks the statement in one before the last. */
static bool is_statement(Dwarf_Lines *rows, size_t last)
{
    uint64_t address = row_address(rows, last);
    int wanted = 0, line;
    dwarf_lineno(dwarf_onesrcline(rows, last), &wanted);
    for (size_t i = last + 1; wanted && i-- && row_address(rows, i) == address;) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        bool begins;
        if (!dwarf_linebeginstatement(row, &begins) && begins && !dwarf_lineno(row, &line) &&
            line == wanted)
            return true;
    }
    return false;
}

/* How many rows start at or before the address. */
static size_t rows_up_to(struct unit *unit, uint64_t address, Dwarf_Lines **rows, size_t *count)
{
    size_t low = 0;
    if (dwarf_getsrclines(&unit->die, rows, count))
        *count = 0;
    for (size_t high = *count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (row_address(*rows, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Narrows `same` as interval_map_find() does, which dwarf_getsrc_die() could not. */
static Dwarf_Line *find_row(struct unit *unit, uint64_t address, struct interval *same,
                            bool *statement)
{
    Dwarf_Lines *rows;
    size_t count, low = rows_up_to(unit, address, &rows, &count);
    if (low < count)
        same->end = MIN_OF(same->end, row_address(rows, low));
    Dwarf_Line *row = low ? dwarf_onesrcline(rows, low - 1) : NULL;
    *statement = row && is_statement(rows, low - 1);
    bool ended;
    return row && !dwarf_lineendsequence(row, &ended) && !ended ? row : NULL;
}

/* The answer also holds from `address` up to `*end`. */
static const struct source_location *find_location(struct lines *lines, uint64_t address,
                                                   uint64_t *end)
{
    struct interval same = {0, UINT64_MAX};
    struct unit *unit = find_unit(lines, address, &same);
    struct source_location found = {0};
    Dwarf_Line *row = unit ? find_row(unit, address, &same, &found.is_statement) : NULL;
    const struct interval_entry *entry =
        unit ? interval_map_find(&unit->innermost, address, &same) : NULL;
    *end = same.end;
    const char *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
    int line;
    /* Line 0 marks code that belongs to no line. It is still in its inlined function. */
    if (!file || dwarf_lineno(row, &line) || (!line && !entry))
        return NULL;
    found.file = intern_path(lines, unit, file);
    found.line = (uint32_t)line;
    return intern_location(lines, found,
                           resolve_scope(lines, unit, entry ? (ptrdiff_t)entry->value : NO_SCOPE));
}

/* NULL if the module has no DWARF. */
static struct lines *lines_create(const struct module *root)
{
    struct module_contents *contents = root->contents;
    const struct binary *debug = search_debug_file(module_lock(root));
    if (!debug || binary_has_dwarf(contents->binary))
        debug = contents->binary;
    bool uses_libelf = debug->header.e_type == ET_REL; /* for its relocations */
    if (!uses_libelf)
        module_unlock(root);
    struct dwarf_file file =
        binary_has_dwarf(debug) ? dwarf_file_open(debug) : (struct dwarf_file){0};
    if (uses_libelf)
        module_unlock(root);
    if (!file.dwarf) {
        dwarf_file_close(&file);
        return NULL;
    }
    struct lines *lines = alloc_zeroed(1, sizeof *lines);
    *lines =
        (struct lines){.code = contents->binary, .file = file, .locations = &contents->locations};
    lines->shared_binary = search_shared_debug_file(contents->set, debug);
    if (lines->shared_binary)
        lines->shared = dwarf_file_open(lines->shared_binary);
    if (lines->shared.dwarf)
        dwarf_setalt(lines->file.dwarf, lines->shared.dwarf);
    read_listed_units(lines);
    return lines;
}

void lines_destroy(struct lines *lines)
{
    if (!lines)
        return;
    map_each (entry, &lines->units) {
        struct unit *unit = entry->value;
        vec_free(&unit->scopes);
        vec_free(&unit->innermost);
    }
    map_free_all(&lines->units);
    map_free(&lines->paths);
    vec_free(&lines->listed);
    vec_free(&lines->unlisted);
    dwarf_file_close(&lines->file);
    dwarf_file_close(&lines->shared);
    binary_close(lines->shared_binary);
    free(lines);
}

bool module_locations(const struct module *module, uint64_t offset, const uint8_t *sizes,
                      size_t count, const struct source_location **locations)
{
    const struct module *root = module->contents->root;
    struct module_contents *contents = root->contents;
    for (size_t i = 0; i < count; i++)
        locations[i] = NULL;
    if (!contents->binary || contents->lacks_lines || contents->set->search->no_lines)
        return false;
    uint64_t address = binary_address(contents->binary, offset);
    if (address == UNKNOWN)
        return false;
    module_note_use(root);
    pthread_mutex_lock(&contents->lines_lock);
    if (!contents->lines && !(contents->lines = lines_create(root)))
        contents->lacks_lines = true;
    bool found = false;
    uint64_t end = 0;
    for (size_t i = 0; i < count && contents->lines; address += sizes[i++]) {
        locations[i] =
            address < end ? locations[i - 1] : find_location(contents->lines, address, &end);
        found |= locations[i] != NULL;
    }
    pthread_mutex_unlock(&contents->lines_lock);
    return found;
}

static size_t find_empty_statements(struct lines *lines, uint64_t address,
                                    const struct source_location **locations, size_t most)
{
    struct unit *unit = find_unit(lines, address, &(struct interval){0, UINT64_MAX});
    Dwarf_Lines *rows;
    size_t found = 0, count, end = unit ? rows_up_to(unit, address, &rows, &count) : 0;
    /* The last row at the address is the instruction's own. */
    for (size_t i = end ? end - 1 : 0; found < most && i-- && row_address(rows, i) == address;) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        const char *file = dwarf_linesrc(row, NULL, NULL);
        bool begins, ended;
        int line;
        if (file && !dwarf_linebeginstatement(row, &begins) && begins &&
            !dwarf_lineendsequence(row, &ended) && !ended && !dwarf_lineno(row, &line))
            locations[found++] =
                intern_location(lines,
                                (struct source_location){.file = intern_path(lines, unit, file),
                                                         .line = (uint32_t)line},
                                NULL);
    }
    return found;
}

size_t module_empty_statements(const struct module *module, uint64_t offset,
                               const struct source_location **locations, size_t most)
{
    struct module_contents *contents = module->contents->root->contents;
    uint64_t address = binary_address(contents->binary, offset);
    pthread_mutex_lock(&contents->lines_lock);
    size_t found =
        contents->lines ? find_empty_statements(contents->lines, address, locations, most) : 0;
    pthread_mutex_unlock(&contents->lines_lock);
    return found;
}
