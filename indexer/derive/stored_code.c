#include "indexer/derive/stored_code.h"

#include <inttypes.h>
#include <stdio.h>

#include "indexer/calls/summary.h"
#include "indexer/derive/debug_names.h"
#include "indexer/image/roles.h"
#include "store/addresses.h"
#include "store/lists.h"

enum { MAX_LISTED_BINARIES = 20 };

/* Of a module's stored blocks, those that have a real name, and source lines. */
struct knowledge {
    size_t names, lines;
};

struct stored_module {
    uint32_t id;
    const char *path, *build_id, *status;
    vec(struct page_entry) entries;
    struct module *module;
    const char *refusal;      /* why the binary is not used, or NULL */
    struct debug_names debug; /* if the binary is not found */
    struct knowledge old, new;
};

/* A function of a debug file, at its offset in the binary. */
struct renamed {
    struct function function;
    const struct function *symbol;
};

void stored_code_release(struct stored_code *code)
{
    vec_each (stored, &code->stored)
        vec_free(&(*stored)->entries);
    if (code->blocks)
        blocks_destroy(code->blocks);
    modules_destroy(code->modules);
    vec_free(&code->switch_functions);
    vec_free(&code->stored);
    map_free(&code->by_module);
    map_free(&code->functions);
    map_free(&code->renamed);
    arena_free(&code->arena);
}

static struct stored_module *find_stored(struct stored_code *code, uint32_t id)
{
    struct stored_module *stored = map_get(&code->by_module, id);
    if (!stored)
        (void)store_damaged(code->derivation->source, code->derivation->error,
                            "module %" PRIu32 " is missing", id);
    return stored;
}

const struct module *stored_module(struct stored_code *code, uint32_t id)
{
    const struct stored_module *stored = find_stored(code, id);
    return stored ? stored->module : NULL;
}

static void add_switch_function(void *context, const char *name)
{
    struct stored_code *code = context;
    vec_push(&code->switch_functions, arena_text(&code->arena, name));
}

/* Functions that switched stacks in the source go on doing so. */
static bool list_switch_functions(struct stored_code *code)
{
    struct derivation *derivation = code->derivation;
    for (const char *const *name = code->search.switch_functions; name && *name; name++)
        vec_push(&code->switch_functions, *name);
    bool ok =
        store_each_stack_switch(derivation->source, add_switch_function, code, derivation->error);
    vec_push(&code->switch_functions, NULL);
    code->search.switch_functions = code->switch_functions.data;
    return ok;
}

static struct build_id parse_build_id(const char *hex)
{
    struct build_id id = {0};
    for (; id.size < MAX_BUILD_ID_BYTES && hex[0] && hex[1]; hex += 2)
        id.bytes[id.size++] = (uint8_t)strtoul((const char[]){hex[0], hex[1], 0}, NULL, 16);
    return id;
}

static bool read_modules(struct stored_code *code)
{
    struct module_list rows = {0};
    bool ok =
        store_list_modules(code->derivation->source, &code->arena, &rows, code->derivation->error);
    vec_each (row, &rows) {
        struct stored_module *stored = arena_alloc(&code->arena, sizeof *stored);
        struct build_id id = parse_build_id(row->build_id);
        *stored = (struct stored_module){row->id, row->path, row->build_id, row->status,
                                         .module = modules_add(code->modules, row->path, &id)};
        vec_push(&code->stored, stored);
        map_put(&code->by_module, stored->id, stored);
    }
    vec_free(&rows);
    return ok;
}

static bool read_page(struct stored_code *code, uint64_t id)
{
    struct derivation *derivation = code->derivation;
    struct stored_module *stored = find_stored(code, (uint32_t)(id >> 32));
    const struct page *page = stored ? store_page(derivation->source, id, derivation->error) : NULL;
    for (size_t i = 0; page && i < page->count; i++) {
        const struct block *block = &page->blocks[i];
        const struct block_detail *detail =
            store_block_detail(derivation->source, stored->id, block, derivation->error);
        if (!detail || !store_function(derivation->source, block->function, derivation->error))
            return false;
        vec_push(&stored->entries, (struct page_entry){*block, *detail});
        if (code->search.no_lines)
            vec_last(&stored->entries)->detail.locations = NULL;
    }
    return page;
}

static bool read_pages(struct stored_code *code)
{
    struct id_list ids = {0};
    bool ok = store_list_pages(code->derivation->source, NULL, &ids, code->derivation->error);
    vec_each (id, &ids)
        ok = ok && read_page(code, *id);
    vec_free(&ids);
    return ok;
}

static bool has_stored_bytes(const struct module *module, const struct page_entry *entry)
{
    uint8_t bytes[MAX_BLOCK_INSTRUCTIONS * MAX_INSTRUCTION_BYTES];
    size_t size = entry->block.size;
    return module_read(module, entry->block.offset, bytes, size) == size &&
           (!entry->detail.code || !memcmp(bytes, entry->detail.code, size));
}

static bool knows_less(struct stored_code *code, struct stored_module *stored)
{
    struct knowledge old = {0}, new = {0};
    const struct function *last = NULL;
    bool last_is_named = false;
    vec_each (entry, &stored->entries) {
        const struct block *block = &entry->block;
        const struct source_location *locations[MAX_BLOCK_INSTRUCTIONS];
        uint64_t end;
        const struct function *function =
            module_function_at(stored->module, block->offset, block->isa, &end);
        if (function != last) {
            char *name = function_display_name(last = function);
            last_is_named = is_real_name(name);
            free(name);
        }
        new.names += last_is_named;
        new.lines += module_locations(stored->module, block->offset, entry->detail.sizes,
                                      block->count, locations);
        old.names += is_real_name(
            store_function(code->derivation->source, block->function, code->derivation->error)
                ->name);
        old.lines += entry->detail.locations != NULL;
    }
    stored->old = old;
    stored->new = new;
    return new.names != old.names ? new.names < old.names : new.lines < old.lines;
}

static bool has_all_stored_bytes(const struct module *module, const struct stored_module *stored)
{
    vec_each (entry, &stored->entries)
        if (!has_stored_bytes(module, entry))
            return false;
    return true;
}

/* Without a build ID, only the code can tell which module a file of --elf is. */
static void try_given_files(struct stored_code *code, struct stored_module *stored)
{
    if (*stored->build_id || !stored->entries.count || !stored->entries.data->detail.code)
        return;
    for (const char *const *file = code->search.files; file && *file; file++) {
        struct module *module = modules_add_file(code->modules, stored->path, *file, NULL, true);
        if (module_open(module) && has_all_stored_bytes(module, stored))
            stored->module = module;
    }
}

static const char *judge_binary(struct stored_code *code, struct stored_module *stored)
{
    struct module *module = stored->module;
    if (!module_open(module))
        return module->problem ? module->problem : "not found";
    if (module->status != MODULE_VERIFIED && stored->entries.count &&
        !stored->entries.data->detail.code)
        return "without a build ID it can be checked only against the code, which the store lacks "
               "(--no-code)";
    if (!has_all_stored_bytes(module, stored))
        return "the file's code is not the code that ran";
    return knows_less(code, stored) ? "the file has fewer names or lines than the store" : NULL;
}

/* Each of these returns NULL, or a phrase for the caller to free. */
static char *describe_gain(const struct stored_module *stored)
{
    bool names = stored->new.names > stored->old.names,
         lines = stored->new.lines > stored->old.lines;
    if (stored->refusal ? !stored->debug.symbols : !names && !lines)
        return NULL;
    struct module_files files =
        module_files(stored->refusal ? stored->debug.symbols : stored->module);
    return text_format("%s from %s",
                       stored->refusal ? "symbols"
                       : !lines        ? "names"
                       : names         ? "names and lines"
                                       : "lines",
                       files.debug ? files.debug : files.code);
}

static char *describe_refusal(const struct stored_module *stored)
{
    struct module_files files = module_files(stored->module);
    const char *refusal = files.debug ? NULL : files.refusal;
    if (stored->debug.symbols || (!stored->refusal && !refusal))
        return NULL;
    return text_format("%s%s%s", stored->refusal ? stored->refusal : "",
                       stored->refusal && refusal ? "; " : "", refusal ? refusal : "");
}

/* Returns how many modules there is something to say about. */
static size_t report_modules(const struct stored_code *code, const char *heading,
                             char *(*describe)(const struct stored_module *stored))
{
    char *text = NULL;
    size_t size, count = 0;
    FILE *list = open_memstream(&text, &size);
    if (!list)
        abort();
    vec_each (item, &code->stored) {
        char *phrase = (*item)->entries.count ? describe(*item) : NULL;
        if (phrase && count++ < MAX_LISTED_BINARIES)
            fprintf(list, "\n  %s: %s", (*item)->path, phrase);
        free(phrase);
    }
    if (count > MAX_LISTED_BINARIES)
        fprintf(list, "\n  and %zu more", count - MAX_LISTED_BINARIES);
    fclose(list);
    if (count)
        observer_notify(code->derivation->observer, "%s%s", heading, text);
    free(text);
    return count;
}

static void report_lost_code(const struct stored_code *code, const struct stored_module *stored)
{
    const struct index_observer *observer = code->derivation->observer;
    bool was_missing =
        !strcmp(stored->status, "missing") || !strcmp(stored->status, "wrong_build_id");
    if (!was_missing || !observer->notice || !module_open(stored->module))
        return;
    char *text = text_format("%s is found now, but what ran in it stays a gap: only indexing the "
                             "recording again can decode that",
                             stored->path);
    observer->notice(observer->context, text);
    free(text);
}

/* A module and its patches share their functions, so they use the binary together or not at all. */
static void choose_binaries(struct stored_code *code)
{
    struct map refusals = {0};
    vec_each (item, &code->stored) {
        struct stored_module *stored = *item;
        try_given_files(code, stored);
        report_lost_code(code, stored);
        const char *refusal = stored->entries.count ? judge_binary(code, stored) : NULL;
        if (refusal)
            map_put(&refusals, stored->module->id, (void *)refusal);
    }
    struct map taken = {0};
    vec_each (item, &code->stored) {
        struct stored_module *stored = *item;
        stored->refusal = map_get(&refusals, stored->module->id);
        if (!stored->entries.count && !stored->refusal)
            stored->refusal = "nothing ran in it";
        if (!module_open(stored->module))
            stored->debug =
                debug_names_find(code->modules, stored->module, code->derivation->source,
                                 stored->entries.data, stored->entries.count);
        if (stored->refusal && map_get(&taken, stored->module->id))
            stored->module = modules_add_bytes(code->modules, stored->path, NULL, 0, NULL, 0);
        map_put(&taken, stored->module->id, stored);
    }
    map_free(&taken);
    map_free(&refusals);
    if (!report_modules(code, "added to these modules:", describe_gain) &&
        !code->derivation->options->search.switch_functions)
        observer_notify(code->derivation->observer, "no names or lines were added%s",
                        code->derivation->source->format_version < 2
                            ? "; those of the binaries that were found are read again"
                            : "");
    report_modules(code, "these modules keep their stored names:", describe_refusal);
}

static struct function *rename_function(struct stored_code *code,
                                        const struct stored_module *stored,
                                        const struct function *symbol)
{
    struct renamed *renamed = map_get(&code->renamed, (uintptr_t)symbol);
    if (renamed)
        return &renamed->function;
    renamed = arena_alloc(&code->arena, sizeof *renamed);
    char *name = function_display_name(symbol);
    renamed->symbol = symbol;
    renamed->function.module = stored->module;
    renamed->function.offset = symbol->offset - stored->debug.shift;
    renamed->function.role = symbol->role;
    renamed->function.stored_name = arena_text(&code->arena, name);
    free(name);
    map_put(&code->renamed, (uintptr_t)symbol, renamed);
    return &renamed->function;
}

/* What has become of a stored function at `offset`, or if that is UNKNOWN at its entry. */
static struct function *stored_function(struct stored_code *code, uint32_t id, uint64_t offset,
                                        enum isa isa)
{
    const struct function_row *row =
        store_function(code->derivation->source, id, code->derivation->error);
    const struct stored_module *stored = row ? find_stored(code, row->module) : NULL;
    if (!stored)
        return NULL;
    uint64_t end;
    offset = offset == UNKNOWN ? row->offset : offset;
    if (!stored->refusal)
        return module_function_at(stored->module, offset, isa, &end);
    const struct function *symbol =
        role_forwards(row->role) ? NULL : debug_names_function(&stored->debug, offset, isa);
    if (symbol)
        return rename_function(code, stored, symbol);
    struct function *function = map_get(&code->functions, id);
    if (function)
        return function;
    function = arena_alloc(&code->arena, sizeof *function);
    function->module = stored->module;
    function->offset = row->offset;
    function->role = names_switch_function(code->search.switch_functions, row->name)
                         ? ROLE_STACK_SWITCH
                         : row->role;
    function->stored_name = row->name;
    map_put(&code->functions, id, function);
    return function;
}

struct function *stored_caller(struct stored_code *code, const struct thread_row *thread,
                               const struct frame *frame, enum isa isa)
{
    struct placed_block site = {0};
    if (frame[1].return_address != UNKNOWN &&
        !call_site(code->derivation->source, thread, frame->function, frame[1].return_address,
                   &site, code->derivation->error))
        return NULL;
    const struct stored_module *stored = site.block ? map_get(&code->by_module, site.module) : NULL;
    const struct code_block *last = NULL;
    for (uint64_t done = 0; stored && done < site.block->size; done += last->block.size)
        if (!(last = blocks_get(code->blocks, stored->module, site.block->offset + done,
                                site.block->isa)))
            break;
    return last ? last->function : stored_function(code, frame->function, UNKNOWN, isa);
}

static bool adopt_blocks(struct stored_code *code, const struct stored_module *stored)
{
    vec_each (entry, &stored->entries) {
        struct function *function =
            stored_function(code, entry->block.function, entry->block.offset, entry->block.isa);
        if (!function)
            return false;
        debug_names_locate(&stored->debug, entry, &code->arena);
        blocks_adopt(code->blocks, stored->module, &entry->block, &entry->detail, function);
    }
    return true;
}

bool stored_code_open(struct stored_code *code, struct derivation *derivation)
{
    *code = (struct stored_code){.derivation = derivation, .search = derivation->options->search};
    if (!list_switch_functions(code))
        return false;
    code->modules = modules_create(&code->search);
    code->blocks = blocks_create();
    if (!read_modules(code) || !read_pages(code))
        return false;
    choose_binaries(code);
    vec_each (stored, &code->stored)
        if ((*stored)->refusal && !adopt_blocks(code, *stored))
            return false;
    return true;
}

static bool write_mappings(struct stored_code *code)
{
    struct derivation *derivation = code->derivation;
    struct mapping_rows rows = {0};
    bool ok = store_list_mappings(derivation->source, &rows, derivation->error);
    vec_each (row, &rows) {
        const struct module *module = ok ? stored_module(code, row->region.module) : NULL;
        if (!(ok = module))
            break;
        row->region.module = module->id;
        write_mapping(derivation->writer, row->pid, &row->region, row->tsc);
    }
    vec_free(&rows);
    return ok;
}

static void write_stored_alias(void *context, const char *name, uint32_t id)
{
    struct stored_code *code = context;
    const struct function *function = map_get(&code->functions, id);
    if (function && function->id)
        write_alias(code->derivation->writer, name, function->id);
}

static bool keeps_stored_lines(const struct stored_module *stored)
{
    vec_each (entry, &stored->entries)
        if (stored->refusal && entry->detail.locations)
            return true;
    return false;
}

bool stored_code_write(struct stored_code *code)
{
    struct writer *writer = code->derivation->writer;
    map_each (entry, &code->renamed) {
        const struct renamed *renamed = entry->value;
        if (renamed->function.id)
            write_aliases(writer, renamed->symbol, renamed->function.id);
    }
    bool keeps_lines = false;
    vec_each (item, &code->stored) {
        write_module(writer, (*item)->module->id, (*item)->path, (*item)->build_id,
                     (*item)->status);
        keeps_lines |= keeps_stored_lines(*item);
    }
    if (store_lacks_statements(code->derivation->source))
        write_meta_number(writer, "lacks_statements", keeps_lines);
    return store_each_alias(code->derivation->source, write_stored_alias, code,
                            code->derivation->error) &&
           write_mappings(code);
}
