/* Bare trace buffers, and the options that say what such a buffer cannot. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexer/image/binary.h"
#include "indexer/input/input.h"

bool parse_number(const char *text, uint64_t *value)
{
    while (isspace((unsigned char)*text))
        text++;
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
    while (isspace((unsigned char)*end))
        end++;
    return !errno && !*end;
}

/* Cuts the number after the last `separator` off the text, if there is one. */
static bool cut_number(char *text, char separator, uint64_t *value)
{
    char *last = strrchr(text, separator);
    if (!last || !parse_number(last + 1, value))
        return false;
    *last = '\0';
    return true;
}

/* Exactly `count` numbers with slashes between them, none above its limit. */
static bool parse_numbers(const char *text, size_t count, const uint64_t *limits, uint64_t *values)
{
    char *copy = text_copy(text);
    bool ok = true;
    for (size_t i = count; ok && i--;)
        ok = (i ? cut_number(copy, '/', &values[i]) : parse_number(copy, values)) &&
             values[i] <= limits[i];
    free(copy);
    return ok;
}

static bool check_file(const char *option, const char *path, uint64_t *size, struct error *error)
{
    struct stat status;
    if (stat(path, &status) || access(path, R_OK))
        return fail(error, "%s %s: %s", option, path, strerror(errno));
    *size = (uint64_t)status.st_size;
    return S_ISREG(status.st_mode) || fail(error, "%s %s: not a regular file", option, path);
}

static bool map_elf(struct recording *recording, int32_t space, char *path, struct error *error)
{
    uint64_t bias = 0, size;
    if (access(path, F_OK) && !cut_number(path, ':', &bias) && strchr(path, ':'))
        return fail_usage(error,
                          "--elf %s: no such file, and what follows its colon is no "
                          "number; expected FILE[:BIAS], such as libfoo.so:0x7f0000000000",
                          path);
    if (!check_file("--elf", path, &size, error))
        return false;
    struct module *module = modules_add_file(recording->modules, path, path, NULL, true);
    const struct segment *segments;
    if (!module_open(module) || !module_segments(module, &segments))
        return fail(error, "--elf %s: not an ELF file with code; give a memory dump with --bin",
                    path);
    recording_map_elf(recording, space, module, bias);
    return true;
}

void recording_check_dump(struct recording *recording, const char *path,
                          const struct region *region, const char *given_as)
{
    const char *problem;
    struct binary *binary = binary_open(path, true, &problem);
    if (!binary)
        return;
    /* A dump of a process starts with an ELF header too, but has the code in its place. */
    bool in_place = binary->header.e_type != ET_EXEC && binary->header.e_type != ET_REL;
    vec_each (segment, &binary->segments)
        in_place |= segment->address - segment->offset == region->start - region->offset;
    if (!in_place && !region->offset)
        recording_warn(recording,
                       "%s takes %s as raw memory, but it is an ELF file, so its headers are "
                       "decoded as code. Give it as --elf instead, or convert it with "
                       "`objcopy -O binary`",
                       given_as, basename(path));
    binary_close(binary);
}

/* The mappings [first, end) are those of --elf. */
static void keep_names(struct recording *recording, int32_t space, const struct region *whole,
                       size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const struct mapping *mappings;
        spaces_mappings(recording->spaces, &mappings);
        struct region dump = *whole, elf = mappings[i].region;
        if (!regions_overlap(&dump, &elf))
            continue;
        elf.module = patch_with_dump(recording->modules, &elf, &dump, true)->id;
        spaces_map(recording->spaces, &(struct mapping){space, 0, elf});
    }
}

static bool map_bin(struct recording *recording, int32_t space, const char *typed, char *path,
                    struct region *region, struct error *error)
{
    uint64_t offset, size, address, file_size;
    if (!cut_number(path, ':', &address) || !cut_number(path, ':', &size) ||
        !cut_number(path, ':', &offset))
        return fail_usage(error,
                          "--bin %s: expected FILE:OFFSET:SIZE:ADDRESS, such as "
                          "code.bin:0:0x1000:0x400000",
                          typed);
    if (!size || address + size < address)
        return fail_usage(error,
                          "--bin %s: SIZE must be above 0, and the range must end below "
                          "2^64",
                          typed);
    if (!check_file("--bin", path, &file_size, error))
        return false;
    if (offset >= file_size)
        return fail(error,
                    "--bin %s: OFFSET is past the end of the file, which has %" PRIu64 " bytes",
                    typed, file_size);
    struct module *module = modules_add_file(recording->modules, path, path, NULL, false);
    *region =
        (struct region){address, address + MIN_OF(size, file_size - offset), offset, module->id};
    recording_check_dump(recording, path, region, "--bin");
    spaces_map(recording->spaces, &(struct mapping){space, 0, *region});
    return true;
}

bool recording_map_options(struct recording *recording, const struct index_options *options,
                           int32_t space, struct error *error)
{
    const struct mapping *mappings;
    size_t first_elf = spaces_mappings(recording->spaces, &mappings);
    bool ok = true;
    for (const char *const *typed = options->elf_files; ok && typed && *typed; typed++) {
        char *copy = text_copy(*typed);
        ok = map_elf(recording, space, copy, error);
        free(copy);
    }
    size_t after_elf = spaces_mappings(recording->spaces, &mappings);
    for (const char *const *typed = options->bin_files; ok && typed && *typed; typed++) {
        char *copy = text_copy(*typed);
        struct region dump;
        ok = map_bin(recording, space, *typed, copy, &dump, error);
        if (ok)
            keep_names(recording, space, &dump, first_elf, after_elf);
        free(copy);
    }
    return ok;
}

struct clock clock_from(uint64_t shift, uint64_t mult, uint64_t zero)
{
    if (shift >= 64 || !mult || mult > UINT32_MAX)
        return (struct clock){0};
    return (struct clock){zero, (uint32_t)mult, (uint8_t)shift};
}

/* With the largest shift whose multiplier fits, as that is the most precise. */
struct clock clock_of_frequency(uint64_t hertz)
{
    for (unsigned shift = 64; shift--;) {
        __uint128_t mult = (((__uint128_t)1000000000 << shift) + hertz / 2) / hertz;
        if (mult <= UINT32_MAX)
            return clock_from(shift, (uint64_t)mult, 0);
    }
    return (struct clock){0};
}

bool recording_clock_from_options(struct recording *recording, const struct index_options *options,
                                  struct error *error)
{
    uint64_t values[3];
    if (options->time_conv && options->tsc_hz)
        return fail_usage(error, "give --time-conv or --tsc-hz, not both");
    if (options->time_conv) {
        if (!parse_numbers(options->time_conv, 3, (uint64_t[]){63, UINT32_MAX, UINT64_MAX},
                           values) ||
            !values[1])
            return fail_usage(error,
                              "--time-conv %s: expected SHIFT/MULT/ZERO, with SHIFT below "
                              "64 and MULT from 1 to 2^32-1",
                              options->time_conv);
        recording->clock = clock_from(values[0], values[1], values[2]);
    } else if (options->tsc_hz) {
        if (!parse_number(options->tsc_hz, values) || !values[0])
            return fail_usage(error,
                              "--tsc-hz %s: expected a whole number of ticks a second, "
                              "such as 2400000000",
                              options->tsc_hz);
        recording->clock = clock_of_frequency(values[0]);
    }
    return true;
}

static bool parse_pt_settings(const struct index_options *options, struct pt_settings *pt,
                              struct error *error)
{
    uint64_t cpu[3] = {0}, ratio[2] = {0}, period = 0, nominal = 0;
    if (options->cpu &&
        !parse_numbers(options->cpu, 3, (uint64_t[]){UINT16_MAX, UINT8_MAX, UINT8_MAX}, cpu))
        return fail_usage(error,
                          "--cpu %s: expected FAMILY/MODEL/STEPPING as in /proc/cpuinfo, "
                          "such as 6/143/8",
                          options->cpu);
    if (options->mtc_period && !parse_numbers(options->mtc_period, 1, (uint64_t[]){15}, &period))
        return fail_usage(error, "--mtc-period %s: expected 0 to 15", options->mtc_period);
    if (options->tsc_ctc_ratio &&
        (!parse_numbers(options->tsc_ctc_ratio, 2, (uint64_t[]){UINT32_MAX, UINT32_MAX}, ratio) ||
         !ratio[0] || !ratio[1]))
        return fail_usage(error,
                          "--tsc-ctc-ratio %s: expected EBX/EAX of CPUID leaf 0x15, such "
                          "as 200/2",
                          options->tsc_ctc_ratio);
    if (!options->mtc_period != !options->tsc_ctc_ratio)
        return fail_usage(error, "MTC packets need both --mtc-period and --tsc-ctc-ratio");
    if (options->nominal_ratio &&
        !parse_numbers(options->nominal_ratio, 1, (uint64_t[]){UINT8_MAX}, &nominal))
        return fail_usage(error, "--nominal-ratio %s: expected 0 to 255", options->nominal_ratio);
    *pt = (struct pt_settings){.family = (uint16_t)cpu[0],
                               .model = (uint8_t)cpu[1],
                               .stepping = (uint8_t)cpu[2],
                               .mtc_period = (uint8_t)period,
                               .nominal_ratio = (uint8_t)nominal,
                               .ctc_numerator = (uint32_t)ratio[0],
                               .ctc_denominator = (uint32_t)ratio[1]};
    return true;
}

static bool add_filters(struct recording *recording, const char *const *typed, struct error *error)
{
    for (; typed && *typed; typed++) {
        char *copy = text_copy(*typed);
        uint64_t first, last;
        bool ok = cut_number(copy, '-', &last) && parse_number(copy, &first) && first <= last;
        free(copy);
        if (!ok)
            return fail_usage(error, "--filter %s: expected FIRST-LAST, such as 0x401000-0x401fff",
                              *typed);
        vec_push(
            &recording->filters,
            (struct address_filter){NULL, first, MIN_OF(last - first, UINT64_MAX - 1) + 1, false});
    }
    return true;
}

bool raw_pt_open(struct recording *recording, const struct index_options *options,
                 const struct source *source, struct error *error)
{
    char magic[8] = "";
    if (!source_read(source, 0, magic, (size_t)MIN_OF(source->size, sizeof magic), error))
        return false;
    if (!memcmp(magic, "PERFILE2", sizeof magic))
        return fail(error, "%s: this is a perf.data file; index it without --raw-pt", source->path);
    struct trace_buffer *buffer =
        recording_add_buffer(recording, text_copy("cpu0"), -1, PROTOCOL_PT, source);
    stretch_append(buffer_add_stretch(buffer), 0, source->size);
    recording_set_fact(recording, "input_format", "raw Intel PT");
    if (options->cpu)
        recording_set_fact(recording, "cpu", "%s", options->cpu);
    else
        recording_warn(recording, "without --cpu, no processor errata are worked around");
    return parse_pt_settings(options, &buffer->pt, error) &&
           add_filters(recording, options->filters, error) &&
           recording_clock_from_options(recording, options, error) &&
           recording_map_options(recording, options, SPACE_SHARED, error);
}
