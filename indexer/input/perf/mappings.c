/* Where the code of a perf.data file's processes is, over time. */
#include <linux/perf_event.h>

#include "indexer/input/perf/steps.h"

void perf_map(const struct perf_data *perf, const struct perf_change *change,
              const struct module *module, uint64_t offset)
{
    struct mapping mapping = {
        .space = change->kernel ? SPACE_SHARED : change->thread.pid,
        .tsc = perf_ticks(perf, change->ns),
        .region = {change->address, change->address + change->size, offset, module->id},
    };
    spaces_map(perf->recording->spaces, &mapping);
}

struct mapper {
    struct perf_data *perf;
    struct map identities;
    bool timed;              /* the records can be placed in the trace */
    struct module *disputed; /* stands where, without times, either of two files may have run */
};

static bool is_same_code(const struct region *region, const struct perf_change *change,
                         const struct module *module, uint64_t offset)
{
    return region->module == module->id &&
           region->offset - region->start == offset - change->address;
}

static struct module *disputed_module(struct mapper *mapper)
{
    if (!mapper->disputed)
        mapper->disputed = modules_add_absent(
            mapper->perf->recording->modules, "[replaced code]",
            "a process had several files at this address in turn, and without times it is unknown "
            "which ran when; record with -T, and with timestamps in the trace");
    return mapper->disputed;
}

/* Without times, all mappings that a process ever had apply at once, except where they differ. */
static void map_timeless(struct mapper *mapper, const struct perf_change *change,
                         const struct module *module, uint64_t offset)
{
    const struct recording *recording = mapper->perf->recording;
    vec(struct perf_change) disputes = {0};
    struct region old = {.end = change->address};
    for (uint64_t end = change->address + change->size; old.end < end;) {
        struct perf_change part = *change;
        part.address = old.end;
        old.end = end;
        if (!spaces_latest(recording->spaces, change->thread.pid, part.address, &old) ||
            is_same_code(&old, change, module, offset) ||
            module_is_anonymous(modules_get(recording->modules, old.module)))
            continue;
        part.size = MIN_OF(old.end, end) - part.address;
        vec_push(&disputes, part);
    }
    perf_map(mapper->perf, change, module, offset);
    vec_each (part, &disputes)
        perf_map(mapper->perf, part, disputed_module(mapper), 0);
    vec_free(&disputes);
}

static void apply_mapping(struct mapper *mapper, const struct perf_change *change)
{
    if (!strcmp(change->name, "[vsyscall]")) /* the kernel emulates it, so nothing runs there */
        return;
    const struct module *module = perf_mapped_module(mapper->perf, &mapper->identities, change);
    /* The offset of [vdso] and its kin is meaningless: their images start the mapping. */
    uint64_t offset = change->name[0] == '[' ? 0 : change->offset;
    if (mapper->timed)
        perf_map(mapper->perf, change, module, offset);
    else
        map_timeless(mapper, change, module, offset);
}

static void apply(struct mapper *mapper, const struct perf_change *change)
{
    struct spaces *spaces = mapper->perf->recording->spaces;
    uint64_t tsc = perf_ticks(mapper->perf, change->ns);
    if (change->thread.pid < 0)
        return;
    if (change->kind == CHANGE_MAP)
        apply_mapping(mapper, change);
    else if (change->kind == CHANGE_NAME && change->new_space && mapper->timed)
        spaces_exec(spaces, change->thread.pid, tsc);
    else if (change->kind == CHANGE_FORK && change->new_space)
        spaces_fork(spaces, change->thread.pid, change->parent.pid, tsc);
}

static bool has_times(const struct perf_data *perf)
{
    return perf->recording->clock.mult && !perf->trace_lacks_time && perf->events.count &&
           perf->events.data[0]->has_trailer &&
           perf->events.data[0]->sample_type & PERF_SAMPLE_TIME;
}

bool perf_add_mappings(struct perf_data *perf, struct error *error)
{
    const struct perf_event *event = perf_trace_event(perf);
    bool traces_kernel = !event || event->traces_kernel;
    modules_set_origin(perf->recording->modules, perf->host, perf->release);
    struct mapper mapper = {perf, perf_identify_files(perf), has_times(perf), NULL};
    struct perf_kernel kernel = {.perf = perf};
    if (traces_kernel)
        perf_kernel_start(&kernel);

    /* Code from the command line goes on top of what was there at the start, under any patch. */
    bool ok = true, options_mapped = false;
    vec_each (change, &perf->changes) {
        if (!options_mapped && change->ns) {
            ok = recording_map_options(perf->recording, perf->options, SPACE_SHARED, error);
            options_mapped = true;
        }
        if (!change->kernel)
            apply(&mapper, change);
        else if (traces_kernel)
            perf_kernel_apply(&kernel, change);
    }
    perf_kernel_end(&kernel);
    map_free(&mapper.identities);
    return options_mapped
               ? ok
               : recording_map_options(perf->recording, perf->options, SPACE_SHARED, error);
}
