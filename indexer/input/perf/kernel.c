/* The kernel's code. It patches itself at boot and as it runs, so the exact bytes are those of a
 * copy of its memory (kcore) with the recorded patches on top. vmlinux is a poor second. */
#include <sys/stat.h>

#include "indexer/input/perf/steps.h"

#define KERNEL_NAME "[kernel.kallsyms]"

static const char needs_kcore[] = "kernel code; record with --kcore to keep a copy";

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

static const struct build_id *build_id_of(const struct perf_kernel *kernel,
                                          const struct perf_change *change, const char *name)
{
    return change->build_id ? change->build_id : perf_build_id(kernel->perf, name);
}

/* Lookups in the range then say whose code is missing. */
static void map_missing(const struct perf_kernel *kernel, const struct perf_change *change,
                        struct module *module)
{
    if (module->status != MODULE_WRONG_BUILD) {
        module->status = MODULE_MISSING;
        module->problem = needs_kcore;
    }
    perf_map(kernel->perf, change, module, 0);
}

static void warn_of_file(struct perf_kernel *kernel)
{
    if (!kernel->warned)
        recording_warn(kernel->perf->recording,
                       "kernel code comes from files that lack the patches made while loading; "
                       "expect mismatches there, or record with --kcore");
    kernel->warned = true;
}

/* The name ends with a symbol, whose address shows how far the kernel was moved at boot. */
static void map_kernel_image(struct perf_kernel *kernel, struct perf_change change)
{
    struct recording *recording = kernel->perf->recording;
    uint64_t address = change.offset ? change.offset : change.address;
    /* A recorder that may not see kernel addresses claims them all. */
    const uint64_t upper_half = 1ULL << 63;
    if (!change.address && change.size > upper_half) {
        change.address = upper_half;
        change.size -= upper_half;
    }
    struct module *image =
        modules_add(recording->modules, KERNEL_NAME, build_id_of(kernel, &change, KERNEL_NAME));
    if (!module_open(image)) {
        map_missing(kernel, &change, image);
        return;
    }
    uint64_t linked = module_symbol_address(image, change.name + strlen(KERNEL_NAME));
    uint64_t bias = linked != UNKNOWN && address ? address - linked : 0;
    recording_map_elf(recording, SPACE_SHARED, image, bias);
    /* What a cache holds under the kernel's build ID without bearing it is a kcore. */
    if (image->status == MODULE_UNVERIFIED && !bias)
        kernel->kcore = image;
    else
        warn_of_file(kernel);
}

static void map_loaded_module(struct perf_kernel *kernel, const struct perf_change *change)
{
    struct module *module = modules_add(kernel->perf->recording->modules, change->name,
                                        build_id_of(kernel, change, change->name));
    module->kernel_addition = true;
    if (!module_open(module)) {
        map_missing(kernel, change, module);
        return;
    }
    const struct segment *segments;
    for (size_t count = module_segments(module, &segments); count--; segments++) {
        if (segments->address >= change->size) /* initialisation code is loaded elsewhere */
            continue;
        struct perf_change part = *change;
        part.address += segments->address;
        part.size = MIN_OF(segments->size, change->size - segments->address);
        perf_map(kernel->perf, &part, module, segments->offset);
    }
    warn_of_file(kernel);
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

/* A trampoline's bytes follow as a poke; those of a BPF program never do. */
static void map_symbol(const struct perf_kernel *kernel, const struct perf_change *change)
{
    char *name = text_format("[%s]", change->name);
    struct module *module = modules_add(kernel->perf->recording->modules, name, NULL);
    module->kernel_addition = true;
    map_missing(kernel, change, module);
    free(name);
}

void perf_kernel_apply(struct perf_kernel *kernel, const struct perf_change *change)
{
    if (change->kind == CHANGE_POKE) {
        apply_poke(kernel, change);
    } else if (change->kind == CHANGE_MAP &&
               !strncmp(change->name, KERNEL_NAME, strlen(KERNEL_NAME))) {
        if (!kernel->kcore)
            map_kernel_image(kernel, *change);
    } else if (change->ns || !is_in_kcore(kernel, change->address)) { /* not in the copy */
        if (change->kind == CHANGE_MAP)
            map_loaded_module(kernel, change);
        else
            map_symbol(kernel, change);
    }
}

void perf_kernel_end(struct perf_kernel *kernel)
{
    map_free(&kernel->originals);
}
