/* Which file a mapping means. Its path alone does not say: containers, and a file that is replaced
 * during the recording, give one path to several. The header lists their build IDs by path, and the
 * mappings tell them apart only by inode, so the two are matched by the size of the code. */
#include "indexer/input/perf/steps.h"

enum { PAGE_BYTES = 4096, MAX_BUILDS_OF_A_PATH = 256 };

struct mapped_file {
    const struct perf_change *first; /* mapping */
    struct module *module;           /* NULL if the path alone decides */
    struct mapped_file *next;        /* of the same path */
};

struct candidates {
    struct module **data;
    size_t count, capacity;
};

const struct build_id *perf_build_id(const struct perf_data *perf, const char *path)
{
    const struct perf_listed_id *listed = map_get(&perf->build_ids, text_key(path));
    return listed ? &listed->id : NULL;
}

static uint64_t file_key(const struct perf_change *change)
{
    return text_key(change->name) ^ map_hash(change->inode);
}

static bool fits(struct module *module, const struct perf_change *mapping)
{
    const struct segment *segments;
    for (size_t count = module_open(module) ? module_segments(module, &segments) : 0; count--;) {
        uint64_t start = segments[count].offset & -(uint64_t)PAGE_BYTES;
        uint64_t end = segments[count].offset + segments[count].size;
        if (mapping->offset == start && mapping->size - (end - start) < PAGE_BYTES)
            return true;
    }
    return false;
}

static struct candidates candidates_for(const struct perf_data *perf, const char *path)
{
    struct candidates candidates = {0};
    for (const struct perf_listed_id *listed = map_get(&perf->build_ids, text_key(path));
         listed && candidates.count < MAX_BUILDS_OF_A_PATH; listed = listed->next) {
        struct module *module = modules_add(perf->recording->modules, path, &listed->id);
        bool is_new = true;
        vec_each (known, &candidates)
            is_new &= *known != module;
        if (is_new)
            vec_push(&candidates, module);
    }
    if (!candidates.count)
        vec_push(&candidates, modules_add(perf->recording->modules, path, NULL));
    return candidates;
}

/* Leaves a file's module NULL unless exactly one candidate fits. Returns how many files have one.
 */
static size_t match(struct mapped_file *files, const struct candidates *candidates)
{
    size_t matched = 0, absent = 0;
    vec_each (candidate, candidates)
        absent += !module_open(*candidate);
    for (struct mapped_file *file = files; file; file = file->next) {
        size_t fitting = 0;
        vec_each (candidate, candidates)
            if (fits(*candidate, file->first) && !fitting++)
                file->module = *candidate;
        file->module = fitting == 1 ? file->module : NULL;
        matched += fitting == 1;
    }
    /* A build that is absent may have the size of one that is there. */
    if (absent && matched > candidates->count - absent)
        for (struct mapped_file *file = files; file; file = file->next)
            file->module = NULL;
    return matched;
}

static void identify(const struct perf_data *perf, struct mapped_file *files)
{
    const char *path = files->first->name;
    const struct perf_listed_id *listed = map_get(&perf->build_ids, text_key(path));
    if (!files->next && !(listed && listed->next))
        return;
    struct candidates candidates = candidates_for(perf, path);
    if (match(files, &candidates) || candidates.count > 1)
        for (struct mapped_file *file = files; file; file = file->next)
            if (!file->module)
                file->module = modules_add_absent(
                    perf->recording->modules, path,
                    "several files had this path, and it is unknown which one this is; record "
                    "with --buildid-mmap");
    vec_free(&candidates);
}

struct map perf_identify_files(struct perf_data *perf)
{
    struct map identities = {0}, by_path = {0};
    vec(struct mapped_file *) firsts = {0}; /* in the order of mapping, which numbers the modules */
    vec_each (change, &perf->changes) {
        if (change->kind != CHANGE_MAP || change->kernel || change->build_id ||
            change->name[0] != '/' || map_get(&identities, file_key(change)))
            continue;
        struct mapped_file *file = arena_alloc(&perf->arena, sizeof *file);
        struct mapped_file *first = map_get(&by_path, text_key(change->name));
        *file = (struct mapped_file){change, NULL, first ? first->next : NULL};
        map_put(&identities, file_key(change), file);
        if (first) {
            first->next = file;
        } else {
            map_put(&by_path, text_key(change->name), file);
            vec_push(&firsts, file);
        }
    }
    vec_each (files, &firsts)
        identify(perf, *files);
    vec_free(&firsts);
    map_free(&by_path);
    return identities;
}

/* Every process calls its vdso [vdso], but the header names those of 32-bit processes apart. */
static const char *vdso_name(const struct perf_data *perf, const struct perf_change *change)
{
    if (!perf->is_64_bit || change->address > UINT32_MAX)
        return change->name;
    return perf_build_id(perf, "[vdsox32]") && !perf_build_id(perf, "[vdso32]") ? "[vdsox32]"
                                                                                : "[vdso32]";
}

struct module *perf_mapped_module(const struct perf_data *perf, const struct map *identities,
                                  const struct perf_change *change)
{
    const struct mapped_file *file =
        change->build_id ? NULL : map_get(identities, file_key(change));
    if (file && file->module)
        return file->module;
    const char *path = strcmp(change->name, "[vdso]") ? change->name : vdso_name(perf, change);
    return modules_add(perf->recording->modules, path,
                       change->build_id ? change->build_id : perf_build_id(perf, path));
}
