/* A dump of code as it ran, laid over the ELF file that has its names. */
#include <string.h>

#include "indexer/input/input.h"

bool regions_overlap(struct region *a, struct region *b)
{
    uint64_t start = MAX_OF(a->start, b->start), end = MIN_OF(a->end, b->end);
    if (start >= end)
        return false;
    *a = (struct region){start, end, a->offset + (start - a->start), a->module};
    *b = (struct region){start, end, b->offset + (start - b->start), b->module};
    return true;
}

struct module *patch_with_dump(struct modules *modules, const struct region *elf,
                               const struct region *dump, bool even_if_equal)
{
    struct module *base = modules_get(modules, elf->module);
    struct module *dumped = modules_get(modules, dump->module);
    size_t size = elf->end - elf->start;
    uint8_t *bytes = alloc_zeroed(2, size), *original = bytes + size;
    size = module_open(dumped) ? module_read(dumped, dump->offset, bytes, size) : 0;
    module_read(base, elf->offset, original, size);
    if (even_if_equal || memcmp(bytes, original, size) != 0)
        base = modules_add_bytes(modules, base->path, base, elf->offset, bytes, size);
    free(bytes);
    return base;
}
