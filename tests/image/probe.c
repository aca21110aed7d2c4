/* Prints what the indexer makes of a binary, for tests to compare with binutils.
 *
 *   image_probe [-d DEBUG_DIR] [-s SWITCH_FUNCTION] [-l | -p] ISA FILE
 *
 * A line for each stretch of code: start, end, the function's entry, its role, name and aliases.
 * With -l, a line for each byte of code that has a location: the address, then file, line and
 * inlined function of each frame. With -p, each return address that has a landing pad, and the pad.
 * Fields end with tabs, and addresses are link-time ones. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "indexer/image/module.h"

static void print_alias(void *context, const char *name)
{
    fprintf(context, "\t%s", name);
}

static uint64_t address_of(const struct module *module, uint64_t offset)
{
    const struct segment *segments;
    for (size_t i = module_segments(module, &segments); i--;) {
        if (offset - segments[i].offset < segments[i].size)
            return segments[i].address + (offset - segments[i].offset);
    }
    return UNKNOWN;
}

static void print_functions(const struct module *module, struct segment segment, enum isa isa)
{
    uint64_t bias = segment.address - segment.offset;
    for (uint64_t offset = segment.offset, end; offset < segment.offset + segment.size;
         offset = end) {
        const struct function *function = module_function_at(module, offset, isa, &end);
        char *name = function_display_name(function);
        printf("%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%d\t%s", offset + bias, end + bias,
               address_of(module, function->offset), function->role, name);
        function_each_alias(function, print_alias, stdout);
        putchar('\n');
        free(name);
    }
}

static void print_lines(const struct module *module, struct segment segment)
{
    const struct source_location *locations[MAX_BLOCK_INSTRUCTIONS];
    uint8_t sizes[MAX_BLOCK_INSTRUCTIONS];
    memset(sizes, 1, sizeof sizes);
    for (uint64_t done = 0; done < segment.size; done += COUNT_OF(sizes)) {
        size_t count = MIN_OF(COUNT_OF(sizes), segment.size - done);
        if (!module_locations(module, segment.offset + done, sizes, count, locations))
            continue;
        for (size_t i = 0; i < count; i++) {
            if (!locations[i])
                continue;
            printf("%" PRIu64, segment.address + done + i);
            for (const struct source_location *at = locations[i]; at; at = at->caller)
                printf("\t%s\t%" PRIu32 "\t%s", at->file, at->line, at->inlined ? at->inlined : "");
            putchar('\n');
        }
    }
}

static void print_landing_pads(const struct module *module, struct segment segment)
{
    for (uint64_t i = 1; i <= segment.size; i++) {
        uint64_t pad = module_landing_pad(module, segment.offset + i);
        if (pad != UNKNOWN)
            printf("%" PRIu64 "\t%" PRIu64 "\n", segment.address + i, address_of(module, pad));
    }
}

int main(int argc, char **argv)
{
    const char *debug_dirs[2] = {0}, *switch_functions[2] = {0};
    bool lines = false, pads = false;
    for (int option; (option = getopt(argc, argv, "d:s:lp")) != -1;) {
        lines |= option == 'l';
        pads |= option == 'p';
        if (option == 'd')
            debug_dirs[0] = optarg;
        if (option == 's')
            switch_functions[0] = optarg;
    }
    if (argc - optind != 2)
        return 2;
    enum isa isa = 0;
    while (isa + 1 < ISA_COUNT && strcmp(isa_name(isa), argv[optind]) != 0)
        isa++;

    struct search_paths search = {.debug_dirs = debug_dirs, .switch_functions = switch_functions};
    struct modules *modules = modules_create(&search);
    struct module *module = modules_add(modules, argv[optind + 1], NULL);
    if (!module_open(module))
        fprintf(stderr, "%s\n", module->problem);
    const struct segment *segments;
    for (size_t i = 0; i < module_segments(module, &segments); i++) {
        if (lines)
            print_lines(module, segments[i]);
        else if (pads)
            print_landing_pads(module, segments[i]);
        else
            print_functions(module, segments[i], isa);
    }
    modules_destroy(modules);
    return 0;
}
