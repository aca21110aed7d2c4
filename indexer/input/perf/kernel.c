/* The kernel's code. It patches itself at boot and as it runs, so the exact bytes are those of a
 * copy of its memory (kcore) with the recorded patches on top. vmlinux is a poor second. */
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "indexer/input/perf/steps.h"

#define KERNEL_NAME "[kernel.kallsyms]"

static const char needs_kcore[] = "kernel code is exact only in memory; record with --kcore";

static bool is_regular(const char *path)
{
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode);
}

static void use_kcore(struct perf_kernel *kernel, const char *kcore)
{
    struct recording *recording = kernel->perf->recording;
    struct module *module = modules_add_file(recording->modules, KERNEL_NAME, kcore, NULL, true);
    char *kallsyms = path_beside(kcore, "kallsyms");
    if (is_regular(kallsyms))
        module_use_kallsyms(module, kallsyms);
    free(kallsyms);
    if (module_open(module)) {
        kernel->kcore = module;
        recording_map_elf(recording, SPACE_SHARED, module, 0);
    } else {
        recording_warn(recording, "%s is of no use: %s", kcore, module->problem);
    }
}

void perf_kernel_start(struct perf_kernel *kernel)
{
    char *kcore = path_beside(kernel->perf->source.path, "kcore_dir/kcore");
    if (is_regular(kcore))
        use_kcore(kernel, kcore);
    free(kcore);
}

/* A copy from another boot has the kernel at another address. */
static bool kallsyms_agrees(const char *kcore, const char *symbol, uint64_t address)
{
    char *path = path_beside(kcore, "kallsyms");
    FILE *file = is_regular(path) ? fopen(path, "re") : NULL;
    free(path);
    if (!file)
        return false;
    bool agrees = false;
    for (char line[1024], name[256]; fgets(line, sizeof line, file);) {
        if (sscanf(line, "%*s %*c %255s", name) == 1 && !strcmp(name, symbol)) {
            agrees = strtoull(line, NULL, 16) == address;
            break;
        }
    }
    fclose(file);
    return agrees;
}

/* `perf buildid-cache --kcore` keeps copies under the kernel's build ID, each with its date. */
static void search_cache(struct perf_kernel *kernel, const char *root, const char *below,
                         const struct build_id *id, const char *symbol, uint64_t address)
{
    if (!root || kernel->kcore)
        return;
    char text[2 * MAX_BUILD_ID_BYTES + 1];
    build_id_text(id, text);
    char *pattern = text_format("%s%s/\\[kernel.kcore\\]/%s/*/kcore", root, below, text);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = found.gl_pathc; !kernel->kcore && i--;)
        if (is_regular(found.gl_pathv[i]) && kallsyms_agrees(found.gl_pathv[i], symbol, address))
            use_kcore(kernel, found.gl_pathv[i]);
    globfree(&found);
    free(pattern);
}

static void search_caches(struct perf_kernel *kernel, const struct build_id *id, const char *symbol,
                          uint64_t address)
{
    const struct search_paths *search = &kernel->perf->options->search;
    for (const char *const *cache = search->caches; cache && *cache; cache++)
        search_cache(kernel, *cache, "", id, symbol, address);
    search_cache(kernel, search->symfs ? search->symfs : getenv("HOME"), "/.debug", id, symbol,
                 address);
}

static void map_unavailable(struct perf_kernel *kernel, const struct perf_change *change,
                            const char *name, const struct build_id *id)
{
    struct module *module = modules_add(kernel->perf->recording->modules, name, id);
    module->status = MODULE_MISSING;
    module->problem = needs_kcore;
    perf_map(kernel->perf, change, module, 0);
}

/* The name ends with a symbol, whose address shows how far the kernel was moved at boot. */
static void map_kernel_image(struct perf_kernel *kernel, struct perf_change change)
{
    struct recording *recording = kernel->perf->recording;
    const char *symbol = change.name + strlen(KERNEL_NAME);
    uint64_t address = change.offset ? change.offset : change.address;
    const struct build_id *id =
        change.build_id ? change.build_id : perf_build_id(kernel->perf, KERNEL_NAME);
    if (id && *symbol)
        search_caches(kernel, id, symbol, address);
    if (kernel->kcore)
        return;

    /* A recorder that may not see kernel addresses claims them all. */
    const uint64_t upper_half = 1ULL << 63;
    if (!change.address && change.size > upper_half) {
        change.address = upper_half;
        change.size -= upper_half;
    }
    struct module *vmlinux = modules_add(recording->modules, KERNEL_NAME, id);
    if (!module_open(vmlinux)) {
        if (vmlinux->status == MODULE_MISSING)
            vmlinux->problem = needs_kcore;
        perf_map(kernel->perf, &change, vmlinux, 0);
        return;
    }
    uint64_t linked = module_symbol_address(vmlinux, symbol);
    recording_map_elf(recording, SPACE_SHARED, vmlinux,
                      linked != UNKNOWN && address ? address - linked : 0);
    recording_warn(recording, "kernel code comes from vmlinux, which lacks the patches made at "
                              "boot; expect mismatches, or record with --kcore");
}

static bool is_in_kcore(const struct perf_kernel *kernel, uint64_t address)
{
    struct region region;
    return kernel->kcore &&
           spaces_latest(kernel->perf->recording->spaces, SPACE_SHARED, address, &region) &&
           region.module == kernel->kcore->id;
}

static void apply_poke(struct perf_kernel *kernel, const struct perf_change *change)
{
    struct recording *recording = kernel->perf->recording;
    struct region region;
    if (!spaces_latest(recording->spaces, SPACE_SHARED, change->address, &region))
        return;
    struct module *original = map_get(&kernel->originals, region.module);
    if (!original)
        original = modules_get(recording->modules, region.module);
    uint64_t offset = region.offset + (change->address - region.start);
    bool has_code = module_open(original);
    struct module *patch =
        modules_add_bytes(recording->modules, original->path, has_code ? original : NULL, offset,
                          change->code, (size_t)change->size);
    if (has_code)
        map_put(&kernel->originals, patch->id, original);
    perf_map(kernel->perf, change, patch, offset);
}

void perf_kernel_apply(struct perf_kernel *kernel, const struct perf_change *change)
{
    if (change->kind == CHANGE_POKE) {
        apply_poke(kernel, change);
    } else if (change->kind == CHANGE_MAP &&
               !strncmp(change->name, KERNEL_NAME, strlen(KERNEL_NAME))) {
        map_kernel_image(kernel, *change);
    } else if (!change->ns && is_in_kcore(kernel, change->address)) {
        return; /* it was loaded before the copy was made */
    } else if (change->kind == CHANGE_MAP) {
        /* A module's file is no substitute: loading relocates it. */
        map_unavailable(kernel, change, change->name,
                        change->build_id ? change->build_id
                                         : perf_build_id(kernel->perf, change->name));
    } else {
        /* A trampoline's bytes follow as a poke; those of a BPF program never do. */
        char *name = text_format("[%s]", change->name);
        map_unavailable(kernel, change, name, NULL);
        free(name);
    }
}

void perf_kernel_end(struct perf_kernel *kernel)
{
    map_free(&kernel->originals);
}
