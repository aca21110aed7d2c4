/* A bare CoreSight buffer, with its trace unit's registers from the command line. */
#include <string.h>

#include "indexer/input/arm/etm_file.h"

static bool parse_register(const char *typed, struct etm_unit *unit, bool *given,
                           struct error *error)
{
    const char *equals = strchr(typed, '=');
    uint64_t value;
    if (!equals || !parse_number(equals + 1, &value) || value > UINT32_MAX)
        return fail_usage(error,
                          "--etm-register %s: expected NAME=VALUE with a 32-bit value, such as "
                          "%s=0x1",
                          typed, etm_register_name(unit->protocol, ETM_CONFIG));
    size_t length = strcspn(typed, " =");
    for (enum etm_register which = 0; which < ETM_REGISTERS; which++) {
        const char *name = etm_register_name(unit->protocol, which);
        if (name && strlen(name) == length && !strncasecmp(name, typed, length)) {
            unit->registers[which] = (uint32_t)value;
            given[which] = true;
            return true;
        }
    }
    return fail_usage(error, "--etm-register %s: with this --etm-protocol, expected one of %s",
                      typed,
                      etm_is_v4(unit) ? "TRCCONFIGR, TRCTRACEIDR, TRCIDR0, TRCIDR1, TRCIDR2, "
                                        "TRCIDR8 and TRCDEVARCH"
                                      : "ETMCR, ETMTRACEIDR, ETMIDR and ETMCCER");
}

static bool parse_unit(const struct index_options *options, struct etm_unit *unit, bool *given,
                       struct error *error)
{
    *unit = (struct etm_unit){ETM_V4, etm_profile_named(options->etm_core), {0}};
    if (options->etm_protocol && !etm_protocol_named(options->etm_protocol, &unit->protocol))
        return fail_usage(error, "--etm-protocol %s: expected etm4, ete, etm3 or ptm",
                          options->etm_protocol);
    for (const char *const *typed = options->etm_registers; typed && *typed; typed++)
        if (!parse_register(*typed, unit, given, error))
            return false;
    for (enum etm_register which = 0; which < ETM_REGISTERS; which++) {
        const char *name = etm_register_name(unit->protocol, which);
        if (name && !given[which] && !etm_default_register(unit, which) && which != ETM_TRACE_ID)
            return fail_usage(error, "--raw-etm needs --etm-register %s=VALUE", name);
    }
    bool selects = (options->etm_formatted || options->etm_tpiu) && given[ETM_TRACE_ID];
    if (etm_check_unit(unit, selects ? ETM_FRAMES : ETM_BARE, error))
        return true;
    error->code = ERROR_USAGE;
    return fail_within(error, "--etm-register");
}

bool raw_etm_open(struct recording *recording, const struct index_options *options,
                  const struct source *source, struct error *error)
{
    struct etm_file file = {.source = *source,
                            .framing = options->etm_tpiu        ? ETM_PORT
                                       : options->etm_formatted ? ETM_FRAMES
                                                                : ETM_BARE};
    struct etm_unit unit;
    bool given[ETM_REGISTERS] = {0};
    if (!parse_unit(options, &unit, given, error) || !etm_file_scan(&file, error))
        return false;
    if (file.framing != ETM_BARE && source->size && !file.id_counts.count)
        return fail(error,
                    "%s: no frame names a source; if it is one source's bytes without frames, "
                    "leave out %s",
                    source->path, options->etm_tpiu ? "--etm-tpiu" : "--etm-formatted");
    if (file.framing == ETM_BARE || given[ETM_TRACE_ID]) {
        if (file.id_counts.count && !etm_file_holds(&file, &unit))
            return fail(error,
                        "%s: no frame has trace ID 0x%x; the source with the most trace is 0x%x%s",
                        source->path, etm_trace_id(&unit), etm_file_largest_source(&file),
                        options->etm_tpiu ? "" : ". A capture of a trace port needs --etm-tpiu");
        if (etm_file_holds(&file, &unit))
            etm_file_add_buffer(recording, &file, &unit, text_copy("cpu0"));
    } else {
        for (uint32_t id = 1; id <= LAST_TRACE_ID; id++) {
            unit.registers[ETM_TRACE_ID] = id;
            if (etm_file_holds(&file, &unit))
                etm_file_add_buffer(recording, &file, &unit, text_format("etm0x%x", id));
        }
    }
    etm_file_note_rest(recording, &file);
    recording_set_fact(recording, "input_format", "raw CoreSight");
    if (options->etm_core)
        recording_set_fact(recording, "cpu", "%s", options->etm_core);
    return recording_clock_from_options(recording, options, error) &&
           recording_map_options(recording, options, SPACE_SHARED, error);
}
