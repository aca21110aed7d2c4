/* Where the files of a module may be, and which of them to trust. */
#include <dirent.h>
#include <libdeflate.h>
#include <sys/stat.h>

#include "indexer/image/contents.h"
#include "indexer/image/debuginfod.h"

static const char SYSTEM_DEBUG_DIR[] = "/usr/lib/debug", DELETED[] = " (deleted)";

/* Owns its strings. */
struct paths {
    char **data;
    size_t count, capacity;
};

#define add_path(paths, ...) vec_push(paths, text_format(__VA_ARGS__))

static void paths_free(struct paths *paths)
{
    vec_each (path, paths)
        free(*path);
    vec_free(paths);
}

static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

static struct paths cache_folders(const struct modules *set)
{
    struct paths folders = {0};
    for (const char *const *cache = set->search->caches; cache && *cache; cache++)
        add_path(&folders, "%s", *cache);
    vec_each (cache, &set->caches)
        add_path(&folders, "%s", *cache);
    if (set->search->symfs) {
        add_path(&folders, "%s/.debug", set->search->symfs);
        add_path(&folders, "%s", set->search->symfs); /* an unpacked perf archive */
    }
    const char *home = getenv("HOME");
    if (home)
        add_path(&folders, "%s/.debug", home);
    return folders;
}

static struct paths debug_folders(const struct modules *set)
{
    struct paths folders = {0};
    for (const char *const *folder = set->search->debug_dirs; folder && *folder; folder++)
        add_path(&folders, "%s", *folder);
    if (set->search->symfs) {
        add_path(&folders, "%s%s", set->search->symfs, SYSTEM_DEBUG_DIR);
        add_path(&folders, "%s", set->search->symfs);
    }
    add_path(&folders, "%s", SYSTEM_DEBUG_DIR);
    return folders;
}

/* Some tools pad a short ID with zeros, in recordings and in the names of files. */
static void add_by_build_id(struct paths *paths, const struct paths *folders,
                            const struct build_id *id, const char *suffix)
{
    struct build_id spelling = {0};
    memcpy(spelling.bytes, id->bytes, MIN_OF(id->size, sizeof spelling.bytes));
    for (spelling.size = MAX_BUILD_ID_BYTES; build_id_equal(&spelling, id); spelling.size--) {
        if (spelling.size != id->size && spelling.size % 4)
            continue;
        char hex[2 * MAX_BUILD_ID_BYTES + 1];
        build_id_text(&spelling, hex);
        vec_each (folder, folders)
            add_path(paths, "%s/.build-id/%.2s/%s%s", *folder, hex, hex + 2, suffix);
    }
}

static void add_given_files(struct paths *paths, const struct modules *set,
                            const struct build_id *id)
{
    vec_each (file, &set->given)
        if (build_id_equal(&file->build_id, id))
            add_path(paths, "%s", file->path);
}

/* `perf buildid-cache --kcore` names each copy by its date. The newest comes first. */
static void add_cached_kcores(struct paths *paths, const char *cache, const struct build_id *id)
{
    char hex[2 * MAX_BUILD_ID_BYTES + 1];
    build_id_text(id, hex);
    char *folder = text_format("%s/[kernel.kcore]/%s", cache, hex);
    struct dirent **entries = NULL;
    for (int i = scandir(folder, &entries, NULL, alphasort) - 1; i >= 0; i--) {
        if (entries[i]->d_name[0] != '.')
            add_path(paths, "%s/%s/kcore", folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    free(folder);
}

static bool names_a_file(const char *path)
{
    return path[0] && path[0] != '[' && strncmp(path, "//anon", 6) != 0 &&
           strncmp(path, "//toolong", 9) != 0;
}

static bool is_kernel(const struct module *module)
{
    return !strncmp(module->path, "[kernel.kallsyms]", strlen("[kernel.kallsyms]"));
}

static void add_cached_code(struct paths *paths, const struct module *module)
{
    struct paths caches = cache_folders(module->contents->set);
    if (is_kernel(module)) { /* a copy of memory beats vmlinux, in whichever cache */
        vec_each (cache, &caches)
            add_cached_kcores(paths, *cache, &module->build_id);
    }
    static const char *const names[] = {"/elf", "/vdso", ""}; /* an old cache links to the file */
    vec_each (cache, &caches) {
        for (size_t i = 0; i < COUNT_OF(names); i++)
            add_by_build_id(paths, &(struct paths){cache, 1, 1}, &module->build_id, names[i]);
    }
    paths_free(&caches);
}

/* A kernel's debug package has the whole of vmlinux and of each module. */
static void add_packaged_kernel_code(struct paths *paths, const struct module *module)
{
    const struct modules *set = module->contents->set;
    struct paths folders = debug_folders(set);
    add_given_files(paths, set, &module->build_id);
    add_by_build_id(paths, &folders, &module->build_id, ".debug");
    if (is_kernel(module) && set->release) {
        add_path(&folders, "%s", "");
        vec_each (folder, &folders) {
            add_path(paths, "%s/boot/vmlinux-%s", *folder, set->release);
            add_path(paths, "%s/lib/modules/%s/vmlinux", *folder, set->release);
            add_path(paths, "%s/lib/modules/%s/build/vmlinux", *folder, set->release);
        }
    }
    for (const char *const *folder = set->search->debug_dirs; folder && *folder; folder++)
        if (is_kernel(module))
            add_path(paths, "%s/vmlinux", *folder);
    paths_free(&folders);
}

static struct paths code_candidates(const struct module *module)
{
    struct paths paths = {0};
    if (module->contents->only_file) {
        add_path(&paths, "%s", module->contents->only_file);
        return paths;
    }
    const char *symfs = module->contents->set->search->symfs;
    bool verifiable = module->build_id.size;
    if (!is_kernel(module))
        add_given_files(&paths, module->contents->set, &module->build_id);
    if (verifiable)
        add_cached_code(&paths, module);
    if (verifiable && symfs && is_kernel(module))
        add_path(&paths, "%s/vmlinux", symfs);
    if (verifiable && (is_kernel(module) || module->kernel_addition))
        add_packaged_kernel_code(&paths, module);
    if (!names_a_file(module->path))
        return paths;

    char *path = text_copy(module->path), *deleted = strstr(path, DELETED);
    if (verifiable && deleted && !strcmp(deleted, DELETED))
        *deleted = '\0';
    if (symfs) {
        add_path(&paths, "%s/%s", symfs, path + (path[0] == '/'));
        add_path(&paths, "%s/%s", symfs, basename(path));
    }
    vec_push(&paths, path);
    return paths;
}

static bool has_code(const struct binary *binary)
{
    vec_each (section, &binary->sections) {
        if (section->header.sh_type == SHT_NOBITS && !strcmp(section->name, ".text"))
            return false;
    }
    return binary->segments.count;
}

static enum module_status refuse(const struct module *module, enum module_status status,
                                 char *problem)
{
    free(module->contents->problem);
    module->contents->problem = problem;
    return status;
}

static enum module_status refuse_build(const struct module *module, const struct binary *binary)
{
    char found[2 * MAX_BUILD_ID_BYTES + 1];
    build_id_text(&binary->build_id, found);
    return refuse(module, MODULE_WRONG_BUILD,
                  found[0] ? text_format("%s has another build ID, %s", binary->path, found)
                           : text_format("%s is another build, without a build ID", binary->path));
}

static enum module_status accept_code(const struct module *module, struct binary *binary)
{
    struct module_contents *contents = module->contents;
    contents->binary = binary;
    if (binary->header.e_type == ET_CORE && !contents->kallsyms)
        contents->kallsyms = text_format("%.*skallsyms", folder_length(binary->path), binary->path);
    bool verified = build_id_equal(&module->build_id, &binary->build_id);
    return refuse(module, verified ? MODULE_VERIFIED : MODULE_UNVERIFIED, NULL);
}

/* `status` is what the earlier candidates came to. */
static enum module_status try_code(const struct module *module, const char *path,
                                   enum module_status status)
{
    const char *problem;
    struct binary *binary = binary_open(path, module->contents->is_elf, &problem);
    if (binary) {
        /* Copies of memory carry no build ID. */
        bool comparable =
            module->build_id.size && binary->is_elf && binary->header.e_type != ET_CORE;
        if (binary->is_elf && !has_code(binary))
            problem = "the file holds no code";
        else if (!comparable || build_id_equal(&module->build_id, &binary->build_id))
            return accept_code(module, binary);
        else if (status != MODULE_WRONG_BUILD)
            status = refuse_build(module, binary);
        binary_close(binary);
    }
    if (status == MODULE_WRONG_BUILD)
        return status;
    bool named = module->contents->only_file || !strcmp(path, module->path);
    struct stat file;
    bool exists = !stat(path, &file) && (named || S_ISREG(file.st_mode));
    if (!exists && (!named || module->contents->problem))
        return status;
    return refuse(module, status,
                  strcmp(path, module->path) ? text_format("%s: %s", path, problem)
                                             : text_copy(problem));
}

/* `perf record -z` and --buildid-mmap keep no copy of the vdso. */
static enum module_status try_own_vdso(const struct module *module, enum module_status status)
{
    struct binary *binary = binary_open_own_vdso();
    if (binary && (module->build_id.size ? build_id_equal(&module->build_id, &binary->build_id)
                                         : module->contents->set->recorded_here))
        return accept_code(module, binary);
    binary_close(binary);
    return status;
}

static enum module_status try_fetched_code(const struct module *module, enum module_status status)
{
    char *path = debuginfod_fetch(&module->build_id, DEBUGINFOD_EXECUTABLE);
    if (!path && (is_kernel(module) || module->kernel_addition))
        path = debuginfod_fetch(&module->build_id, DEBUGINFOD_DEBUG_FILE);
    if (path)
        status = try_code(module, path, status);
    free(path);
    return status;
}

enum module_status search_code(const struct module *module)
{
    struct module_contents *contents = module->contents;
    struct paths paths = code_candidates(module);
    enum module_status status = MODULE_MISSING;
    for (size_t i = 0; i < paths.count && !contents->binary; i++)
        status = try_code(module, paths.data[i], status);
    paths_free(&paths);
    if (!contents->binary && !strcmp(module->path, "[vdso]"))
        status = try_own_vdso(module, status);
    if (!contents->binary && contents->set->search->debuginfod && !contents->only_file)
        status = try_fetched_code(module, status);
    if (!contents->binary && !contents->problem)
        contents->problem = text_copy(module->build_id.size ? "not in any build-ID cache"
                                                            : "the recording has no copy of it");
    return status;
}

static void note_refusal(char **refusal, const struct binary *binary, const struct build_id *id)
{
    char found[2 * MAX_BUILD_ID_BYTES + 1], wanted[sizeof found];
    build_id_text(&binary->build_id, found);
    build_id_text(id, wanted);
    if (refusal && !*refusal)
        *refusal = id->size
                       ? text_format("%s is of another build: its build ID is %s, not %s",
                                     binary->path, *found ? found : "absent", wanted)
                       : text_format("%s is of another build: its checksum differs", binary->path);
}

/* The first of `paths` with DWARF or else with symbols that has this build ID or, if there is
 * none, this checksum. Frees the paths. `refusal` may be NULL. */
static struct binary *open_debug_file(struct paths *paths, const struct build_id *id, uint32_t crc,
                                      char **refusal)
{
    struct binary *best = NULL;
    for (size_t i = 0; i < paths->count && !(best && binary_has_dwarf(best)); i++) {
        const char *problem;
        struct binary *binary = binary_open(paths->data[i], true, &problem);
        if (!binary)
            continue;
        bool better =
            binary_has_dwarf(binary) ||
            (!best && (binary_section(binary, ".symtab") || binary_section(binary, ".debug_str")));
        if (better && (id->size ? build_id_equal(id, &binary->build_id)
                                : libdeflate_crc32(0, binary->bytes, binary->size) == crc)) {
            binary_close(best);
            best = binary;
        } else {
            if (better)
                note_refusal(refusal, binary, id);
            binary_close(binary);
        }
    }
    paths_free(paths);
    return best;
}

static struct binary *open_or_fetch_debug_file(const struct modules *set, struct paths *paths,
                                               const struct build_id *id, char **refusal)
{
    struct binary *debug = open_debug_file(paths, id, 0, refusal);
    char *fetched =
        !debug && set->search->debuginfod ? debuginfod_fetch(id, DEBUGINFOD_DEBUG_FILE) : NULL;
    if (!fetched)
        return debug;
    vec_push(paths, fetched);
    return open_debug_file(paths, id, 0, refusal);
}

/* The places that gdb tries for a debug link, for a binary at `path`. */
static void add_linked(struct paths *paths, const struct paths *folders, const char *path,
                       const char *link)
{
    int length = folder_length(path);
    add_path(paths, "%.*s%s", length, path, link);
    add_path(paths, "%.*s.debug/%s", length, path, link);
    vec_each (folder, folders) {
        add_path(paths, "%s/%.*s%s", *folder, length, path, link);
        add_path(paths, "%s/%s", *folder, link);
    }
}

/* The places to try for a debug file that its build ID can vouch for. */
static struct paths debug_candidates(const struct module *module, const struct build_id *id)
{
    struct paths paths = {0}, caches = cache_folders(module->contents->set);
    struct paths folders = debug_folders(module->contents->set);
    add_given_files(&paths, module->contents->set, id);
    add_by_build_id(&paths, &folders, id, ".debug");
    add_by_build_id(&paths, &caches, id, "/debug");
    if (module->contents->fetched_debug_file)
        add_path(&paths, "%s", module->contents->fetched_debug_file);
    if (id->size && names_a_file(module->path)) { /* a copy that is not stripped */
        char *usual = text_format("%s.debug", basename(module->path));
        add_linked(&paths, &folders, module->path, usual);
        add_linked(&paths, &folders, module->path, basename(module->path));
        free(usual);
    }
    paths_free(&caches);
    paths_free(&folders);
    return paths;
}

struct binary *search_debug_file_alone(const struct module *module)
{
    if (!module->build_id.size)
        return NULL;
    struct paths paths = debug_candidates(module, &module->build_id);
    return open_or_fetch_debug_file(module->contents->set, &paths, &module->build_id,
                                    &module->contents->debug_refusal);
}

static struct binary *find_debug_file(const struct module *module)
{
    const struct binary *binary = module->contents->binary;
    struct paths paths = debug_candidates(module, &binary->build_id);
    struct paths folders = debug_folders(module->contents->set);

    struct bytes link = section_bytes(binary, binary_section(binary, ".gnu_debuglink"));
    const char *name = bytes_text(&link);
    bytes_take(&link, 3 - strlen(name) % 4);
    uint32_t crc = bytes_u32(&link);
    if (!link.overrun) {
        add_linked(&paths, &folders, binary->path, name);
        if (names_a_file(module->path) && strcmp(module->path, binary->path) != 0)
            add_linked(&paths, &folders, module->path, name);
    }
    paths_free(&folders);
    return open_debug_file(&paths, &binary->build_id, crc, &module->contents->debug_refusal);
}

void search_fetch_debug_file(const struct module *module)
{
    struct module_contents *contents = module->contents;
    if (!contents->set->search->debuginfod || !contents->binary->is_elf ||
        binary_has_dwarf(contents->binary))
        return;
    struct binary *local = find_debug_file(module);
    if (!local || !binary_has_dwarf(local))
        contents->fetched_debug_file =
            debuginfod_fetch(&contents->binary->build_id, DEBUGINFOD_DEBUG_FILE);
    binary_close(local);
}

struct binary *search_debug_file(const struct module *module)
{
    struct module_contents *contents = module->contents;
    const struct binary *binary = contents->binary;
    if (!contents->debug_sought && binary && binary->is_elf &&
        !(binary_has_dwarf(binary) && binary_section(binary, ".symtab"))) {
        contents->debug = find_debug_file(module);
        if (contents->debug && !binary_has_dwarf(contents->debug) &&
            binary_section(binary, ".symtab")) { /* it adds nothing: often it is the same file */
            binary_close(contents->debug);
            contents->debug = NULL;
        }
        if (!contents->debug && !binary_section(binary, ".symtab"))
            contents->debug = binary_open_embedded(binary);
    }
    contents->debug_sought = true;
    return contents->debug;
}

struct binary *search_shared_debug_file(const struct modules *set, const struct binary *debug)
{
    struct bytes link = section_bytes(debug, binary_section(debug, ".gnu_debugaltlink"));
    const char *name = bytes_text(&link);
    struct build_id id = {.size = (uint8_t)MIN_OF(bytes_left(&link), sizeof id.bytes)};
    if (!id.size)
        return NULL;
    memcpy(id.bytes, link.at, id.size);

    struct paths paths = {0}, folders = debug_folders(set);
    add_by_build_id(&paths, &folders, &id, ".debug");
    add_path(&paths, "%s", name);
    char *real_path = realpath(debug->path, NULL); /* a relative name starts from there */
    add_linked(&paths, &folders, real_path ? real_path : debug->path, name);
    free(real_path);
    size_t prefix =
        strncmp(name, SYSTEM_DEBUG_DIR, strlen(SYSTEM_DEBUG_DIR)) ? 0 : strlen(SYSTEM_DEBUG_DIR);
    vec_each (folder, &folders) {
        add_path(&paths, "%s/%s", *folder, name + prefix);
        add_path(&paths, "%s/%s", *folder, basename(name));
    }
    paths_free(&folders);
    return open_or_fetch_debug_file(set, &paths, &id, NULL);
}
