#include "indexer/input/arm/dumps.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

bool dumps_start(struct dumps *dumps, struct recording *recording,
                 const struct index_options *options, struct error *error)
{
    *dumps = (struct dumps){.recording = recording};
    if (!recording_map_options(recording, options, SPACE_SHARED, error))
        return false;
    const struct mapping *mappings;
    size_t count = spaces_mappings(recording->spaces, &mappings);
    for (size_t i = 0; i < count; i++)
        vec_push(&dumps->extras, mappings[i].region);
    return true;
}

void dumps_free(struct dumps *dumps)
{
    vec_free(&dumps->extras);
    map_free(&dumps->modules);
}

static void cover_with_extra(struct dumps *dumps, int32_t space, const struct region *whole_dump,
                             const struct region *extra)
{
    struct modules *modules = dumps->recording->modules;
    struct region dump = *whole_dump, cover = *extra;
    if (!regions_overlap(&dump, &cover))
        return;
    const struct module *given = modules_get(modules, cover.module);
    const struct segment *segments;
    if (module_segments(given, &segments) && !module_is_patch(given)) {
        char *name = text_format("%u %u %" PRIx64 " %" PRIx64 " %" PRIx64, dump.module,
                                 cover.module, dump.offset, cover.offset, cover.end - cover.start);
        struct module *module = map_get(&dumps->modules, text_key(name));
        if (!module)
            map_put(&dumps->modules, text_key(name),
                    module = patch_with_dump(modules, &cover, &dump, false));
        cover.module = module->id;
        free(name);
    }
    spaces_map(dumps->recording->spaces, &(struct mapping){space, 0, cover});
}

/* Returns the file's size in `*size`: UNKNOWN if there is no such file. */
static struct module *add_dump_file(struct dumps *dumps, const struct ini_section *section,
                                    const struct ini_entry *file, uint64_t *size)
{
    char *path = ini_path(section, file);
    struct stat status;
    *size = !stat(path, &status) && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : UNKNOWN;
    struct module *module = map_get(&dumps->modules, text_key(path));
    if (!module) {
        module = modules_add_file(dumps->recording->modules, file->value, path, NULL, false);
        map_put(&dumps->modules, text_key(path), module);
    }
    free(path);
    return module;
}

static void check_for_elf(struct dumps *dumps, const struct ini_section *section,
                          const struct ini_entry *file, const struct region *region)
{
    char *path = ini_path(section, file);
    char *given_as = text_format("%s: [%s]", basename(section->path), section->name);
    recording_check_dump(dumps->recording, path, region, given_as);
    free(given_as);
    free(path);
}

static bool map_dump(struct dumps *dumps, const struct ini_section *section, int32_t space,
                     struct error *error)
{
    const struct ini_entry *file;
    uint64_t address = 0, offset = 0, length = UNKNOWN, file_size;
    if (!ini_find(section, "file", true, &file, error) ||
        !ini_number(section, "address", true, UINT64_MAX, &address, error) ||
        !ini_number(section, "offset", false, INT64_MAX, &offset, error) ||
        !ini_number(section, "length", false, INT64_MAX, &length, error))
        return false;
    size_t known_modules = modules_count(dumps->recording->modules);
    struct module *module = add_dump_file(dumps, section, file, &file_size);
    if (file_size == UNKNOWN && length == UNKNOWN) {
        recording_warn(dumps->recording, "%s: [%s] file: %s is missing, so its code is unreadable",
                       basename(section->path), section->name, file->value);
        return true;
    }
    length = MIN_OF(length, file_size - MIN_OF(offset, file_size));
    struct region region = {address, address + MIN_OF(length, UINT64_MAX - address), offset,
                            module->id};
    if (region.start == region.end)
        return true;
    if (modules_count(dumps->recording->modules) > known_modules)
        check_for_elf(dumps, section, file, &region);
    spaces_map(dumps->recording->spaces, &(struct mapping){space, 0, region});
    vec_each (extra, &dumps->extras)
        cover_with_extra(dumps, space, &region, extra);
    return true;
}

bool dumps_map_core(struct dumps *dumps, const struct ini_file *core, int32_t space,
                    struct error *error)
{
    vec_each (section, &core->sections)
        if (!strncasecmp(section->name, "dump", strlen("dump")) &&
            !map_dump(dumps, section, space, error))
            return false;
    return true;
}
