/* Where the code of a perf.data file's processes is, over time. */
#include "indexer/input/perf/steps.h"

const struct build_id *perf_build_id(const struct perf_data *perf, const char *path)
{
    return map_get(&perf->build_ids, text_key(path));
}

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

static void apply(const struct perf_data *perf, const struct perf_change *change)
{
    struct recording *recording = perf->recording;
    uint64_t tsc = perf_ticks(perf, change->ns);
    if (change->thread.pid < 0)
        return;
    if (change->kind == CHANGE_MAP) {
        const struct build_id *id =
            change->build_id ? change->build_id : perf_build_id(perf, change->name);
        /* The offset of [vdso] and its kin is meaningless: their images start the mapping. */
        perf_map(perf, change, modules_add(recording->modules, change->name, id),
                 change->name[0] == '[' ? 0 : change->offset);
    } else if (change->kind == CHANGE_NAME && change->new_space) {
        spaces_exec(recording->spaces, change->thread.pid, tsc);
    } else if (change->kind == CHANGE_FORK && change->new_space) {
        spaces_fork(recording->spaces, change->thread.pid, change->parent.pid, tsc);
    }
}

bool perf_add_mappings(struct perf_data *perf, struct error *error)
{
    const struct perf_event *event = perf_trace_event(perf);
    bool traces_kernel = !event || event->traces_kernel;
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
            apply(perf, change);
        else if (traces_kernel)
            perf_kernel_apply(&kernel, change);
    }
    perf_kernel_end(&kernel);
    return options_mapped
               ? ok
               : recording_map_options(perf->recording, perf->options, SPACE_SHARED, error);
}
