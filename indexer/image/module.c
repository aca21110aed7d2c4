#include <stdio.h>
#include <sys/utsname.h>

#include "indexer/image/contents.h"
#include "indexer/image/loaded.h"
#include "indexer/image/roles.h"

struct modules *modules_create(const struct search_paths *search)
{
    struct modules *modules = alloc_zeroed(1, sizeof *modules);
    modules->search = search;
    modules->loaded = loaded_modules_create();
    modules->roles = roles_create(search->switch_functions);
    for (const char *const *path = search->files; path && *path; path++) {
        const char *problem;
        struct binary *binary = binary_open(*path, true, &problem);
        if (binary)
            vec_push(&modules->given, (struct given_file){*path, binary->build_id});
        binary_close(binary);
    }
    return modules;
}

static void module_destroy(struct module *module)
{
    struct module_contents *contents = module->contents;
    lines_destroy(contents->lines);
    functions_destroy(contents->functions);
    map_free(&contents->locations.texts);
    map_free(&contents->locations.by_hash);
    arena_free(&contents->locations.memory);
    map_free_all(&contents->functions_by_entry);
    arena_free(&contents->symbol_names);
    if (!contents->binary)
        free(contents->bytes);
    binary_close(contents->binary);
    binary_close(contents->debug);
    pthread_mutex_destroy(&contents->lock);
    pthread_mutex_destroy(&contents->lines_lock);
    free(contents->only_file);
    free(contents->kallsyms);
    free(contents->fetched_debug_file);
    free(contents->debug_refusal);
    free(contents->problem);
    free(contents);
    free((char *)module->path);
    free(module);
}

void modules_destroy(struct modules *modules)
{
    if (!modules)
        return;
    vec_each (module, &modules->all)
        module_destroy(*module);
    vec_each (cache, &modules->caches)
        free(*cache);
    vec_free(&modules->all);
    vec_free(&modules->caches);
    vec_free(&modules->given);
    map_free(&modules->by_identity);
    roles_destroy(modules->roles);
    loaded_modules_destroy(modules->loaded);
    free(modules->release);
    free(modules);
}

void modules_add_cache(struct modules *modules, const char *directory)
{
    vec_push(&modules->caches, text_copy(directory));
}

void modules_set_origin(struct modules *modules, const char *host, const char *release)
{
    struct utsname own;
    free(modules->release);
    modules->release = release && !strchr(release, '/') ? text_copy(release) : NULL;
    modules->recorded_here = host && release && !uname(&own) && !strcmp(host, own.nodename) &&
                             !strcmp(release, own.release);
}

static struct module *add_module(struct modules *modules, const char *path,
                                 const struct build_id *id)
{
    struct module *module = alloc_zeroed(1, sizeof *module);
    vec_push(&modules->all, module);
    module->id = (uint32_t)modules->all.count;
    module->path = text_copy(path);
    if (id)
        module->build_id = *id;
    module->contents = alloc_zeroed(1, sizeof *module->contents);
    *module->contents = (struct module_contents){.set = modules, .is_elf = true, .root = module};
    pthread_mutex_init(&module->contents->lock, NULL);
    pthread_mutex_init(&module->contents->lines_lock, NULL);
    return module;
}

static struct module *find_or_add(struct modules *modules, const char *path, const char *file,
                                  const struct build_id *id, bool is_elf)
{
    struct build_id padded = {.size = MAX_BUILD_ID_BYTES};
    if (id)
        memcpy(padded.bytes, id->bytes, MIN_OF(id->size, sizeof padded.bytes));
    char hex[2 * MAX_BUILD_ID_BYTES + 1];
    build_id_text(&padded, hex);
    char *identity =
        text_format("%s %d %zu %s%s", hex, is_elf, strlen(path), path, file ? file : "");
    uint64_t key = text_key(identity);
    free(identity);

    struct module *module = map_get(&modules->by_identity, key);
    if (module)
        return module;
    bool all_zero = strspn(hex, "0") == strlen(hex); /* how simpleperf says that it has none */
    module = add_module(modules, path, all_zero ? NULL : id);
    module->contents->only_file = file ? text_copy(file) : NULL;
    module->contents->is_elf = is_elf;
    map_put(&modules->by_identity, key, module);
    return module;
}

struct module *modules_add(struct modules *modules, const char *path, const struct build_id *id)
{
    return find_or_add(modules, path, NULL, id, true);
}

struct module *modules_add_file(struct modules *modules, const char *path, const char *file,
                                const struct build_id *id, bool is_elf)
{
    return find_or_add(modules, path, file, id, is_elf);
}

struct module *modules_add_absent(struct modules *modules, const char *path, const char *problem)
{
    struct module *module = find_or_add(modules, path, problem, NULL, true);
    module->status = MODULE_MISSING;
    module->problem = problem;
    return module;
}

struct module *modules_add_bytes(struct modules *modules, const char *path, struct module *base,
                                 uint64_t offset, const uint8_t *bytes, size_t size)
{
    struct module *module = add_module(modules, path, base ? &base->build_id : NULL);
    struct module_contents *contents = module->contents;
    contents->offset = offset;
    contents->size = MIN_OF(size, UINT64_MAX - offset);
    contents->bytes = alloc_zeroed(size, 1);
    if (size)
        memcpy(contents->bytes, bytes, size);
    contents->base = base;
    if (base)
        contents->root = base->contents->root;
    return module;
}

struct module *modules_add_debug_file(struct modules *modules, const struct module *module)
{
    struct binary *debug = search_debug_file_alone(module);
    if (!debug)
        return NULL;
    binary_place_by_address(debug);
    struct module *added = add_module(modules, module->path, &module->build_id);
    added->status = MODULE_VERIFIED;
    added->contents->binary = debug;
    added->contents->debug_sought = true;
    return added;
}

void module_use_kallsyms(struct module *module, const char *file)
{
    free(module->contents->kallsyms);
    module->contents->kallsyms = text_copy(file);
}

size_t modules_count(const struct modules *modules)
{
    return modules->all.count;
}

struct module *modules_get(const struct modules *modules, uint32_t id)
{
    return id && id <= modules->all.count ? modules->all.data[id - 1] : NULL;
}

static void open_root(struct module *module)
{
    struct module_contents *contents = module->contents;
    if (module->status != MODULE_UNOPENED)
        return;
    module->status = contents->bytes ? MODULE_UNVERIFIED : search_code(module);
    module->problem = contents->problem;
    if (contents->binary) {
        contents->bytes = contents->binary->bytes;
        contents->size = contents->binary->size;
        search_fetch_debug_file(module);
        module_note_use(module);
    }
}

bool module_open(struct module *module)
{
    struct module *root = module->contents->root;
    open_root(root);
    if (module->status == MODULE_UNOPENED)
        module->status = root->status == MODULE_VERIFIED ? MODULE_VERIFIED : MODULE_UNVERIFIED;
    return module->contents->bytes;
}

bool module_is_anonymous(const struct module *module)
{
    return !strncmp(module->path, "//anon", strlen("//anon"));
}

bool module_is_patch(const struct module *module)
{
    return module->contents->base;
}

struct module_files module_files(const struct module *module)
{
    const struct module *root = module_lock(module);
    const struct module_contents *contents = root->contents;
    const struct binary *debug = search_debug_file(root);
    module_unlock(root);
    return (struct module_files){contents->binary ? contents->binary->path : NULL,
                                 debug ? debug->path : NULL, contents->debug_refusal};
}

uint64_t module_file_version(const struct module *module)
{
    const struct binary *binary = module->contents->binary;
    if (!binary)
        return 0;
    char id[2 * MAX_BUILD_ID_BYTES + 1];
    build_id_text(&binary->build_id, id);
    return map_hash(binary->size) ^ (*id ? text_key(id) : binary->modified_ns);
}

const char *module_status_name(const struct module *module)
{
    static const char *const names[] = {
        [MODULE_UNOPENED] = "unverified",        [MODULE_VERIFIED] = "verified",
        [MODULE_UNVERIFIED] = "unverified",      [MODULE_MISSING] = "missing",
        [MODULE_WRONG_BUILD] = "wrong_build_id",
    };
    return names[module->status];
}

void build_id_text(const struct build_id *id, char text[2 * MAX_BUILD_ID_BYTES + 1])
{
    text[0] = '\0';
    for (size_t i = 0; i < MIN_OF(id->size, sizeof id->bytes); i++)
        snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
}

size_t module_segments(const struct module *module, const struct segment **segments)
{
    const struct binary *binary = module->contents->root->contents->binary;
    *segments = binary ? binary->segments.data : NULL;
    return binary ? binary->segments.count : 0;
}

uint64_t module_entry_offset(const struct module *module)
{
    const struct binary *binary = module->contents->root->contents->binary;
    return binary && binary->is_elf && binary->header.e_entry && binary->header.e_type != ET_CORE
               ? binary_offset(binary, binary_code_address(binary, binary->header.e_entry))
               : UNKNOWN;
}

static uint64_t first_address(const struct binary *binary)
{
    vec_each (entry, &binary->program) {
        if (entry->p_type == PT_LOAD)
            return entry->p_vaddr;
    }
    return binary->header.e_type == ET_REL ? 0 : UNKNOWN;
}

uint64_t module_first_address(const struct module *module)
{
    const struct module *root = module_lock(module);
    uint64_t address = root->contents->binary ? first_address(root->contents->binary) : UNKNOWN;
    module_unlock(root);
    return address;
}

struct bytes contents_bytes(const struct module_contents *contents, struct interval range)
{
    uint64_t skip = range.start - contents->offset;
    if (skip >= contents->size || range.end <= range.start)
        return bytes_of(NULL, 0);
    return bytes_of(contents->bytes + skip, MIN_OF(range.end - range.start, contents->size - skip));
}

/* The start of `range`, from the newest patch that has it and up to where a newer one begins. */
static struct bytes newest_bytes(const struct module *module, struct interval range)
{
    for (; module; module = module->contents->base) {
        const struct module_contents *contents = module->contents;
        if (contents->binary && interval_map_find(&contents->binary->unlinked, range.start, &range))
            break;
        if (range.start - contents->offset < contents->size)
            return contents_bytes(contents, range);
        if (contents->offset > range.start)
            range.end = MIN_OF(range.end, contents->offset);
    }
    return bytes_of(NULL, 0);
}

size_t module_read(const struct module *module, uint64_t offset, uint8_t *out, size_t size)
{
    uint64_t end = offset + MIN_OF(size, UINT64_MAX - offset);
    size_t done = 0;
    module_note_use(module);
    while (done < size) {
        struct bytes piece = newest_bytes(module, (struct interval){offset + done, end});
        if (!bytes_left(&piece))
            break;
        memcpy(out + done, piece.at, bytes_left(&piece));
        done += bytes_left(&piece);
    }
    return done;
}
