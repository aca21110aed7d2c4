#include "indexer/input/perf/etm_units.h"

#include <inttypes.h>

enum { LAST_VERSION = 2, MAX_PARAMETERS = 9, PTM_FAMILY = 3 };

/* Parameters that are no register of ours. */
enum { UNUSED = ETM_REGISTERS, TIME_SOURCE };

static const struct layout {
    uint64_t magic;
    enum etm_protocol protocol;
    size_t required, count; /* version 0 has just the required parameters */
    uint8_t parameters[MAX_PARAMETERS];
} layouts[] = {
    {0x3030303030303030, ETM_V3, 4, 4, {ETM_CONFIG, ETM_TRACE_ID, ETM_CCER, ETM_IDR0}},
    {0x4040404040404040,
     ETM_V4,
     7,
     8,
     {ETM_CONFIG, ETM_TRACE_ID, ETM_IDR0, ETM_IDR1, ETM_IDR2, ETM_IDR8, UNUSED, TIME_SOURCE}},
    {0x5050505050505050,
     ETM_ETE,
     8,
     9,
     {ETM_CONFIG, ETM_TRACE_ID, ETM_IDR0, ETM_IDR1, ETM_IDR2, ETM_IDR8, UNUSED, ETM_DEVARCH,
      TIME_SOURCE}},
};

static bool read_cpu(struct bytes *info, uint64_t version, struct perf_etm_units *units,
                     struct error *error)
{
    uint64_t magic = bytes_u64(info), cpu = bytes_u64(info);
    const struct layout *layout = layouts;
    while (layout < layouts + COUNT_OF(layouts) - 1 && layout->magic != magic)
        layout++;
    uint64_t count = version ? bytes_u64(info) : layout->required;
    struct bytes parameters = bytes_slice(info, MIN_OF(count, UINT32_MAX) * sizeof(uint64_t));
    if (!info->overrun && layout->magic != magic)
        return fail(error, "CPU %" PRIu64 " has a trace unit of unknown kind 0x%" PRIx64, cpu,
                    magic);
    if (info->overrun || count < layout->required || cpu >= MAX_BUFFERS)
        return fail(error, "the description of the trace units is damaged or cut short");
    struct etm_unit unit = {.protocol = layout->protocol};
    bool perf_time = false;
    for (size_t i = 0; i < layout->count; i++) {
        uint64_t value = bytes_u64(&parameters);
        if (layout->parameters[i] == TIME_SOURCE)
            perf_time = value == 1;
        else if (layout->parameters[i] != UNUSED)
            unit.registers[layout->parameters[i]] = (uint32_t)value;
    }
    if (unit.protocol == ETM_V3 && (unit.registers[ETM_IDR0] >> 8 & 0xf) == PTM_FAMILY)
        unit.protocol = ETM_PTM;
    units->perf_time &= perf_time && etm_has_timestamps(&unit);
    vec_push(&units->cpus, (struct perf_etm_cpu){.cpu = (int32_t)cpu, .unit = unit});
    return etm_check_unit(&unit, ETM_BARE, error) || fail_within(error, "CPU %" PRIu64, cpu);
}

static uint64_t id_key(uint32_t sink, uint8_t id)
{
    return (uint64_t)sink << 8 | id;
}

static void add_id(struct perf_etm_units *units, struct perf_etm_cpu *cpu, uint8_t id)
{
    map_put(&units->by_id, id_key(cpu->sink, id), cpu);
    /* For a thread's buffer, which need not say what sink it came from. */
    if (!map_get(&units->by_id, id_key(0, id)))
        map_put(&units->by_id, id_key(0, id), cpu);
}

/* Once the driver hands out IDs, those of the header are only perf's guess. */
static bool assign_ids(const struct perf_data *perf, struct perf_etm_units *units,
                       struct error *error)
{
    vec_each (cpu, &units->cpus) {
        map_put(&units->by_cpu, (uint64_t)cpu->cpu, cpu);
        if (!perf->hardware_ids.count)
            add_id(units, cpu, etm_trace_id(&cpu->unit));
    }
    vec_each (record, &perf->hardware_ids) {
        unsigned major = (unsigned)(record->value >> 60), minor = record->value >> 56 & 0xf;
        if (major)
            return fail(error, "trace IDs (AUX_OUTPUT_HW_ID) of version %u are not supported",
                        major);
        struct perf_etm_cpu *cpu = map_get(&units->by_cpu, (uint64_t)record->cpu);
        if (!cpu)
            return fail(error, "a trace ID is given for CPU %d, which has no trace unit",
                        record->cpu);
        cpu->sink = minor ? (uint32_t)(record->value >> 8) : 0;
        add_id(units, cpu, record->value % TRACE_IDS);
    }
    return true;
}

bool perf_etm_read_units(const struct perf_data *perf, struct perf_etm_units *units,
                         struct error *error)
{
    struct bytes info = bytes_of(perf->info.data, perf->info.count * sizeof(uint64_t));
    uint64_t version = bytes_u64(&info);
    uint32_t count = (uint32_t)bytes_u64(&info);
    *units = (struct perf_etm_units){.snapshots = bytes_u64(&info), .perf_time = true};
    if (version > LAST_VERSION)
        return fail(error, "CoreSight header version %" PRIu64 " is not supported; 0 to %d are",
                    version, LAST_VERSION);
    do {
        if (!read_cpu(&info, version, units, error))
            return false;
    } while (units->cpus.count < count);
    return assign_ids(perf, units, error);
}

void perf_etm_free_units(struct perf_etm_units *units)
{
    vec_free(&units->cpus);
    map_free(&units->by_cpu);
    map_free(&units->by_id);
}

const struct perf_etm_cpu *perf_etm_cpu(const struct perf_etm_units *units, int32_t cpu)
{
    return map_get(&units->by_cpu, (uint64_t)cpu);
}

const struct perf_etm_cpu *perf_etm_source(const struct perf_etm_units *units,
                                           const struct perf_etm_cpu *writer, uint8_t id)
{
    return map_get(&units->by_id, id_key(writer ? writer->sink : 0, id));
}
