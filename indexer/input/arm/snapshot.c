/* An Arm snapshot directory: snapshot.ini lists the devices, which are cores and trace sources,
 * and names the file that ties sources to cores and buffers. */
#include <ctype.h>
#include <string.h>

#include "indexer/input/arm/dumps.h"
#include "indexer/input/arm/etm_file.h"

enum { MAX_DEVICES = 4096 };

struct device {
    struct ini_file ini;
    const char *name, *type;
    bool is_core, is_source;
    struct device *core; /* of a source */
    struct sink *sink;   /* of a source */
    size_t sources;      /* of a core */
    bool mapped;
};

/* A [buffer] section. Its file is opened only for instruction trace. */
struct sink {
    struct ini_section section;
    const char *name;
    bool open;
    struct etm_file file;
};

struct snapshot {
    struct recording *recording;
    bool from_port; /* --etm-tpiu */
    struct ini_file top, trace;
    vec(struct device) devices;
    vec(struct sink) sinks;
    struct dumps dumps;
    const char *skipped_type; /* of a source that is no instruction trace */
};

static bool open_named(struct recording *recording, const struct ini_section *section,
                       const struct ini_entry *entry, struct source *source, struct error *error)
{
    char *path = ini_path(section, entry);
    bool ok = source_open(recording, path, source, error) || ini_blame(section, entry, error);
    free(path);
    return ok;
}

static bool read_named(struct recording *recording, const struct ini_section *section,
                       const struct ini_entry *entry, struct ini_file *file, struct error *error)
{
    struct source source;
    return open_named(recording, section, entry, &source, error) &&
           ini_file_read(file, &source, error);
}

static struct device *device_named(const struct snapshot *snapshot, const char *name)
{
    vec_each (device, &snapshot->devices)
        if (device->name && !strcasecmp(device->name, name))
            return device;
    return NULL;
}

static bool describe_device(const struct snapshot *snapshot, struct device *device,
                            struct error *error)
{
    struct ini_section section = ini_file_section(&device->ini, "device");
    const struct ini_entry *name, *class, *type;
    if (!ini_find(&section, "name", true, &name, error) ||
        !ini_find(&section, "class", true, &class, error))
        return false;
    device->is_core = !strcasecmp(class->value, "core");
    device->is_source = !strcasecmp(class->value, "trace_source");
    if (!ini_find(&section, "type", device->is_source, &type, error))
        return false;
    const struct device *namesake = device_named(snapshot, name->value);
    if (namesake)
        return ini_fail(&section, name, error, "%s also describes a device named %s",
                        namesake->ini.path, name->value);
    device->name = name->value;
    device->type = type ? type->value : NULL;
    return true;
}

static bool read_devices(struct snapshot *snapshot, struct error *error)
{
    struct ini_section list = ini_file_section(&snapshot->top, "device_list");
    if (!list.entries.count || list.entries.count > MAX_DEVICES)
        return fail(error, "%s: [device_list]: expected 1 to %d lines such as device0=cpu_0.ini",
                    list.path, MAX_DEVICES);
    vec_each (entry, &list.entries) {
        vec_push(&snapshot->devices, (struct device){0});
        struct device *device = vec_last(&snapshot->devices);
        if (!read_named(snapshot->recording, &list, entry, &device->ini, error) ||
            !describe_device(snapshot, device, error))
            return false;
    }
    return true;
}

static bool read_top(struct snapshot *snapshot, const struct source *source, struct error *error)
{
    if (!ini_file_read(&snapshot->top, source, error))
        return false;
    struct ini_section header = ini_file_section(&snapshot->top, "snapshot");
    struct ini_section trace = ini_file_section(&snapshot->top, "trace");
    const struct ini_entry *version, *metadata;
    if (!ini_find(&header, "version", false, &version, error))
        return false;
    if (version && strtol(version->value, NULL, 10) != 1)
        return ini_fail(&header, version, error, "expected 1.0, not \"%s\"", version->value);
    return ini_find(&trace, "metadata", true, &metadata, error) &&
           read_named(snapshot->recording, &trace, metadata, &snapshot->trace, error);
}

static bool read_sinks(struct snapshot *snapshot, struct error *error)
{
    struct ini_section list = ini_file_section(&snapshot->trace, "trace_buffers");
    const struct ini_entry *buffers, *name;
    if (!ini_find(&list, "buffers", true, &buffers, error))
        return false;
    char *rest = arena_text(&snapshot->trace.arena, buffers->value);
    for (char *item; (item = strsep(&rest, ","));) {
        if (!*(item = ini_trim(item)))
            continue;
        struct ini_section section = ini_file_section(&snapshot->trace, item);
        if (!section.entries.count)
            return ini_fail(&list, buffers, error, "there is no section [%s]", item);
        if (!ini_find(&section, "name", true, &name, error))
            return false;
        vec_push(&snapshot->sinks, (struct sink){.section = section, .name = name->value});
    }
    return true;
}

static struct sink *sink_named(const struct snapshot *snapshot, const char *name)
{
    vec_each (sink, &snapshot->sinks)
        if (!strcasecmp(sink->name, name))
            return sink;
    return NULL;
}

/* These lists often name more devices than were captured. */
static bool connect_devices(struct snapshot *snapshot, struct error *error)
{
    struct ini_section cores = ini_file_section(&snapshot->trace, "core_trace_sources");
    vec_each (pair, &cores.entries) {
        struct device *core = device_named(snapshot, pair->key);
        struct device *source = device_named(snapshot, pair->value);
        if (core && !core->is_core)
            return ini_fail(&cores, pair, error, "its class in %s is not core", core->ini.path);
        if (core && source && !source->core) {
            source->core = core;
            core->sources++;
        }
    }
    struct ini_section sinks = ini_file_section(&snapshot->trace, "source_buffers");
    vec_each (pair, &sinks.entries) {
        struct device *source = device_named(snapshot, pair->key);
        if (!source) {
            error_set(error, ERROR_FAILED, "no device has this name, so its trace is skipped");
            ini_blame(&sinks, pair, error);
            recording_warn(snapshot->recording, "%s", error->message);
            continue;
        }
        if (!source->is_source)
            return ini_fail(&sinks, pair, error, "its class in %s is not trace_source",
                            source->ini.path);
        if (!(source->sink = sink_named(snapshot, pair->value)))
            return ini_fail(&sinks, pair, error, "no buffer of [trace_buffers] has name=%s",
                            pair->value);
    }
    if (!sinks.entries.count && snapshot->sinks.count == 1)
        vec_each (device, &snapshot->devices)
            device->sink = device->is_source ? snapshot->sinks.data : NULL;
    return true;
}

static bool open_sink(const struct snapshot *snapshot, struct sink *sink, struct error *error)
{
    static const char *const formats[] = {[ETM_BARE] = "source_data",
                                          [ETM_FRAMES] = "coresight",
                                          [ETM_DSTREAM] = "dstream_coresight"};
    if (sink->open)
        return true;
    const struct ini_entry *file, *format;
    if (!ini_find(&sink->section, "file", true, &file, error) ||
        !ini_find(&sink->section, "format", true, &format, error))
        return false;
    while (strcasecmp(formats[sink->file.framing], format->value) != 0)
        if (++sink->file.framing == COUNT_OF(formats))
            return ini_fail(&sink->section, format, error,
                            "expected coresight, source_data or dstream_coresight, not \"%s\"",
                            format->value);
    if (snapshot->from_port && sink->file.framing == ETM_FRAMES)
        sink->file.framing = ETM_PORT;
    sink->open = true;
    return open_named(snapshot->recording, &sink->section, file, &sink->file.source, error) &&
           etm_file_scan(&sink->file, error);
}

static bool read_registers(struct device *source, struct etm_unit *unit, struct error *error)
{
    struct ini_section section = ini_file_section(&source->ini, "regs");
    enum etm_framing framing = source->sink->file.framing;
    for (enum etm_register which = 0; which < ETM_REGISTERS; which++) {
        const char *name = etm_register_name(unit->protocol, which);
        if (!name)
            continue;
        bool required = !etm_default_register(unit, which);
        uint64_t value = unit->registers[which];
        if (!ini_number(&section, name, required, UINT32_MAX, &value, error))
            return false;
        unit->registers[which] = (uint32_t)value;
    }
    if (!etm_check_unit(unit, framing, error))
        return fail_within(error, "%s: [regs]", section.path);
    return framing == ETM_BARE || !source->sink->file.described[etm_trace_id(unit)] ||
           fail(error, "%s: [regs] %s: another source of buffer %s has trace ID 0x%x too",
                section.path, etm_register_name(unit->protocol, ETM_TRACE_ID), source->sink->name,
                etm_trace_id(unit));
}

static bool has_buffer(const struct recording *recording, const char *name)
{
    vec_each (buffer, &recording->buffers)
        if (!strcmp(buffer->name, name))
            return true;
    return false;
}

/* The core's name, or else the source's, changed so that it can stand in a position. */
static char *thread_name(const struct recording *recording, const struct device *source)
{
    const char *given =
        source->core && source->core->sources == 1 ? source->core->name : source->name;
    char *name = text_format("%s%s", isalpha((unsigned char)*given) ? "" : "cpu", given);
    for (char *at = name; *at; at++)
        if (*at == ':' || (unsigned char)*at <= ' ')
            *at = '_';
    while (has_buffer(recording, name)) {
        char *longer = text_format("%s_%zu", name, recording->buffers.count);
        free(name);
        name = longer;
    }
    return name;
}

static bool add_source(struct snapshot *snapshot, struct device *source, struct error *error)
{
    struct recording *recording = snapshot->recording;
    struct device *core = source->core;
    struct etm_unit unit = {.profile = etm_profile_named(core ? core->type : NULL)};
    if (!etm_protocol_named(source->type, &unit.protocol)) {
        recording_warn(recording, "skipped source %s: its type, %s, is not instruction trace",
                       source->name, source->type);
        snapshot->skipped_type = source->type;
        return true;
    }
    if (!open_sink(snapshot, source->sink, error) || !read_registers(source, &unit, error))
        return false;
    if (!etm_file_holds(&source->sink->file, &unit))
        return true;
    struct trace_buffer *buffer =
        etm_file_add_buffer(recording, &source->sink->file, &unit, thread_name(recording, source));
    if (!core) {
        recording_warn(recording,
                       "%s: [core_trace_sources] gives source %s no described core, so "
                       "it has no memory dumps",
                       basename(snapshot->trace.path), source->name);
        return true;
    }
    buffer->cpu = 0;
    for (const struct device *earlier = snapshot->devices.data; earlier < core; earlier++)
        buffer->cpu += earlier->is_core;
    buffer->space = buffer->cpu;
    if (core->type)
        recording_set_fact(recording, "cpu", "%s", core->type);
    bool mapped = core->mapped;
    core->mapped = true;
    return mapped || dumps_map_core(&snapshot->dumps, &core->ini, buffer->space, error);
}

static bool add_sources(struct snapshot *snapshot, struct error *error)
{
    vec_each (device, &snapshot->devices)
        if (device->sink && !add_source(snapshot, device, error))
            return false;
    vec_each (sink, &snapshot->sinks) {
        if (!snapshot->recording->buffers.count && sink->file.id_counts.count)
            return fail(error,
                        "%s: no instruction trace source has an ID that occurs here, such as 0x%x",
                        sink->file.source.path, etm_file_largest_source(&sink->file));
        etm_file_note_rest(snapshot->recording, &sink->file);
    }
    if (snapshot->recording->buffers.count)
        return true;
    if (snapshot->skipped_type)
        return fail(error,
                    "%s: holds no instruction trace (ETM, ETE or PTM), only sources such as %s",
                    snapshot->top.path, snapshot->skipped_type);
    return fail(error, "%s: [source_buffers]: none of its sources is a described device with trace",
                snapshot->trace.path);
}

static bool read_clock(struct snapshot *snapshot, const struct index_options *options,
                       struct error *error)
{
    struct ini_section section = ini_file_section(&snapshot->trace, "timestamp");
    uint64_t hertz = 0;
    if (!ini_number(&section, "frequency", false, INT64_MAX, &hertz, error))
        return false;
    if (hertz)
        snapshot->recording->clock = clock_of_frequency(hertz);
    return recording_clock_from_options(snapshot->recording, options, error);
}

bool snapshot_open(struct recording *recording, const struct index_options *options,
                   const struct source *source, struct error *error)
{
    struct snapshot snapshot = {.recording = recording, .from_port = options->etm_tpiu};
    recording_set_fact(recording, "input_format", "Arm snapshot");
    bool ok = read_top(&snapshot, source, error) && read_devices(&snapshot, error) &&
              read_sinks(&snapshot, error) && connect_devices(&snapshot, error) &&
              read_clock(&snapshot, options, error) &&
              dumps_start(&snapshot.dumps, recording, options, error) &&
              add_sources(&snapshot, error);
    dumps_free(&snapshot.dumps);
    vec_free(&snapshot.sinks);
    vec_each (device, &snapshot.devices)
        ini_file_free(&device->ini);
    vec_free(&snapshot.devices);
    ini_file_free(&snapshot.trace);
    ini_file_free(&snapshot.top);
    return ok;
}
