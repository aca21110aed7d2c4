/* Turns perf.data into a recording. */
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/stat.h>

#include "indexer/input/perf/steps.h"

static int compare_changes(const void *left, const void *right)
{
    const struct perf_change *a = left, *b = right;
    return a->ns != b->ns ? ORDER_OF(a->ns, b->ns) : ORDER_OF(a->order, b->order);
}

static int compare_switches(const void *left, const void *right)
{
    const struct perf_switch *a = left, *b = right;
    return a->ns != b->ns ? ORDER_OF(a->ns, b->ns) : ORDER_OF(a->order, b->order);
}

/* One CPU's records are nearly always in order already. */
static void sort_switches(const struct perf_data *perf)
{
    map_each (entry, &perf->switches) {
        struct perf_switches *list = entry->value;
        size_t sorted = 1;
        while (sorted < list->count && list->data[sorted - 1].ns <= list->data[sorted].ns)
            sorted++;
        if (sorted < list->count)
            vec_sort(list, compare_switches);
    }
}

const struct perf_event *perf_trace_event(const struct perf_data *perf)
{
    bool arm = perf->trace_kind == PERF_CORESIGHT;
    if (perf->info.count < (arm ? 2 : 1))
        return NULL;
    uint64_t type = arm ? perf->info.data[1] >> 32 : perf->info.data[0];
    vec_each (event, &perf->events)
        if ((*event)->type == type)
            return *event;
    return NULL;
}

uint64_t perf_ticks(const struct perf_data *perf, uint64_t ns)
{
    const struct clock *clock = &perf->recording->clock;
    return ns && clock->mult ? clock_tsc(clock, ns) : 0;
}

static bool check_supported(const struct perf_data *perf, struct error *error)
{
    vec_each (event, &perf->events)
        if ((*event)->aux_samples)
            return fail(error, "AUX sample mode (perf record --aux-sample) is not supported; "
                               "record a whole trace, or snapshots with -S");
    if (perf->trace_kind == PERF_BTS)
        return fail(error, "Intel BTS (intel_bts) is not supported; record with -e intel_pt//");
    if (perf->trace_kind == PERF_SPE)
        return fail(error, "Arm SPE (arm_spe) holds samples, not an instruction trace, and is not "
                           "supported; record with -e cs_etm//");
    if (perf->trace_kind > PERF_SPE)
        return fail(error, "AUX data of kind %u is not supported; only Intel PT and CoreSight are",
                    perf->trace_kind);
    bool has_bytes = false;
    vec_each (chunk, &perf->chunks)
        has_bytes = has_bytes || chunk->size;
    /* simpleperf can drop all the data that the kernel reported; that is a gap. */
    vec_each (aux, &perf->aux)
        has_bytes = has_bytes || (aux->size && perf->trace_kind == PERF_CORESIGHT && !perf->cut);
    if (perf->cut && (!has_bytes || perf->trace_kind == PERF_NO_TRACE))
        return fail(error, "the file is cut short or damaged before any trace, so it holds none");
    if (perf->trace_kind == PERF_NO_TRACE)
        return fail(error, "holds no instruction trace; record with -e intel_pt// or -e cs_etm//");
    uint64_t announced = 0;
    vec_each (aux, &perf->aux)
        announced += aux->size;
    if (!has_bytes && announced)
        return fail(error,
                    "holds no trace: its AUX records announce %" PRIu64
                    " bytes, but the data is absent",
                    announced);
    return has_bytes || fail(error, "holds no trace: tracing was set up, but no data arrived. In "
                                    "snapshot mode, send perf SIGUSR2 or record with -Se");
}

/* `perf archive` unpacks to a .build-id tree, which people put beside the recording. */
static void add_caches_nearby(const struct perf_data *perf)
{
    static const char *const folders[] = {".", ".debug", "..", "../.debug"};
    const char *name = strrchr(perf->source.path, '/');
    bool in_directory_form = name && !strcmp(name, "/data");
    for (size_t i = 0; i < (in_directory_form ? 4 : 2); i++) {
        char *folder = path_beside(perf->source.path, folders[i]);
        char *tree = text_format("%s/.build-id", folder);
        struct stat status;
        if (!stat(tree, &status) && S_ISDIR(status.st_mode))
            modules_add_cache(perf->recording->modules, folder);
        free(tree);
        free(folder);
    }
}

static void mark_cut(struct recording *recording)
{
    vec_each (buffer, &recording->buffers) {
        if (!buffer->stretches.count || vec_last(&buffer->stretches)->loss)
            buffer_add_stretch(buffer);
        stretch_set_loss(vec_last(&buffer->stretches), EVENT_TRUNCATED,
                         "the recording is cut short; any later trace is missing");
    }
}

static bool fill_recording(struct perf_data *perf, struct error *error)
{
    vec_each (event, &perf->events)
        if ((*event)->other_clock)
            perf->clock = (struct clock){0};
    vec_sort(&perf->changes, compare_changes);
    sort_switches(perf);
    if (!check_supported(perf, error) || !perf_add_threads(perf, error) ||
        !(perf->trace_kind == PERF_INTEL_PT ? perf_pt_open : perf_etm_open)(perf, error))
        return fail_within(error, "%s", perf->source.path);
    if (perf->cut)
        mark_cut(perf->recording);
    perf_add_lives(perf);
    add_caches_nearby(perf);
    return perf_add_mappings(perf, error);
}

static void perf_free(struct perf_data *perf)
{
    vec_free(&perf->events);
    map_free(&perf->events_by_id);
    map_free(&perf->build_ids);
    vec_free(&perf->info);
    vec_free(&perf->chunks);
    vec_free(&perf->aux);
    vec_free(&perf->hardware_ids);
    vec_free(&perf->losses);
    vec_free(&perf->changes);
    map_each (entry, &perf->switches)
        vec_free((struct perf_switches *)entry->value);
    map_free_all(&perf->switches);
    arena_free(&perf->arena);
}

bool perf_open(struct recording *recording, const struct index_options *options,
               const struct source *source, struct error *error)
{
    struct perf_data perf = {
        .recording = recording, .options = options, .source = *source, .default_cpu = -1};
    recording_set_fact(recording, "input_format", "perf.data");
    bool ok = perf_read_file(&perf, error) && fill_recording(&perf, error);
    perf_free(&perf);
    return ok;
}

bool perf_read_switch_file(struct recording *recording, struct trace_buffer *buffer,
                           const struct source *source, struct error *error)
{
    struct perf_data perf = {.recording = recording, .source = *source, .default_cpu = buffer->cpu};
    struct perf_event event = {.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                               .has_trailer = true};
    vec_push(&perf.events, &event);
    bool ok = perf_read_records(&perf, 0, source->size, error);
    sort_switches(&perf);
    perf_attach_switches(&perf, buffer, true);
    if (perf.cut) {
        uint64_t tsc = buffer->switches.count ? vec_last(&buffer->switches)->tsc : 0;
        vec_push(&buffer->switches, (struct thread_switch){tsc, {-1, -1}, true});
    }
    perf_free(&perf);
    return ok;
}
