#include "indexer/input/arm/etm_settings.h"

#include <fnmatch.h>

#include "indexer/input/input.h"

enum {
    V4_DATA_TRACE = 0x30006,
    V4_CONDITIONAL_TRACE = 0x700,
    V4_CONTEXT_ID = 0x40,
    V4_VMID = 0x8080,
    V3_DATA_TRACE = 0x10000c,
    V3_CONTEXT_ID = 0xc000,
};

struct stretch *etm_add_stretch(struct trace_buffer *buffer, const struct etm_stretch *settings)
{
    size_t count = buffer->stretches.count;
    if (!buffer->etm || buffer->etm->capacity == count) {
        size_t capacity = 2 * count + 1;
        buffer->etm =
            alloc_resize(buffer->etm, 1, sizeof *buffer->etm + capacity * sizeof *settings);
        buffer->etm->capacity = capacity;
    }
    buffer->etm->stretches[count] = *settings;
    buffer->etm->count = count + 1;
    return buffer_add_stretch(buffer);
}

const struct etm_stretch *etm_stretch_of(const struct trace_buffer *buffer,
                                         const struct stretch *stretch)
{
    size_t index = (size_t)(stretch - buffer->stretches.data);
    return buffer->etm && index < buffer->etm->count ? &buffer->etm->stretches[index] : NULL;
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

bool etm_protocol_named(const char *type, enum etm_protocol *protocol)
{
    static const char *const patterns[ETM_PROTOCOLS] = {
        [ETM_V3] = "ETM?(v)3?(.*)",
        [ETM_PTM] = "@(PTM|PFT)?(1|v1)?(.*)",
        [ETM_V4] = "ETM?(v)4?(.*)",
        [ETM_ETE] = "ETE?(1|v1)?(.*)",
    };
    for (*protocol = 0; *protocol < ETM_PROTOCOLS; ++*protocol)
        if (matches(patterns[*protocol], type))
            return true;
    return false;
}

/* Newer architectures only add encodings, so every application core decodes as the newest. */
enum etm_profile etm_profile_named(const char *core)
{
    if (!core)
        return ETM_APPLICATION;
    if (matches("@(Cortex-M[0-7]?(+)|ARMv[67]*-M)", core))
        return ETM_V7M;
    return matches("@(Cortex-M*|ARMv*-M)", core) ? ETM_V8M : ETM_APPLICATION;
}

const char *etm_register_name(enum etm_protocol protocol, enum etm_register which)
{
    static const char *const v3[ETM_REGISTERS] = {
        [ETM_CONFIG] = "ETMCR",
        [ETM_TRACE_ID] = "ETMTRACEIDR",
        [ETM_IDR0] = "ETMIDR",
        [ETM_CCER] = "ETMCCER",
    };
    static const char *const v4[ETM_REGISTERS] = {
        [ETM_CONFIG] = "TRCCONFIGR",  [ETM_TRACE_ID] = "TRCTRACEIDR", [ETM_IDR0] = "TRCIDR0",
        [ETM_IDR1] = "TRCIDR1",       [ETM_IDR2] = "TRCIDR2",         [ETM_IDR8] = "TRCIDR8",
        [ETM_DEVARCH] = "TRCDEVARCH",
    };
    return (protocol < ETM_V4 ? v3 : v4)[which];
}

bool etm_default_register(struct etm_unit *unit, enum etm_register which)
{
    static const uint32_t defaults[ETM_REGISTERS] = {
        [ETM_IDR1] = 0x4100f403,    /* ETMv4.0 */
        [ETM_DEVARCH] = 0x47705a13, /* ETE 1.0 */
    };
    unit->registers[which] = defaults[which];
    return defaults[which] || which == ETM_IDR8;
}

bool etm_check_unit(const struct etm_unit *unit, enum etm_framing framing, struct error *error)
{
    uint32_t config = unit->registers[ETM_CONFIG];
    const char *name = etm_register_name(unit->protocol, ETM_CONFIG);
    if (etm_is_v4(unit) ? config & V4_DATA_TRACE
                        : unit->protocol == ETM_V3 && config & V3_DATA_TRACE)
        return fail(error, "%s: 0x%x turns on data trace, which is not supported", name, config);
    if (etm_is_v4(unit) && config & V4_CONDITIONAL_TRACE)
        return fail(error, "%s: 0x%x turns on conditional tracing, which is not supported", name,
                    config);
    if (framing != ETM_BARE && (etm_trace_id(unit) == 0 || etm_trace_id(unit) > LAST_TRACE_ID))
        return fail(error, "%s: expected a trace ID from 1 to 0x%x, not 0x%x",
                    etm_register_name(unit->protocol, ETM_TRACE_ID), LAST_TRACE_ID,
                    unit->registers[ETM_TRACE_ID]);
    return true;
}

enum etm_tid_field etm_tid_field(const struct etm_unit *unit)
{
    uint32_t config = unit->registers[ETM_CONFIG];
    if (etm_is_v4(unit) && config & V4_VMID)
        return ETM_TID_IN_VMID;
    return config & (etm_is_v4(unit) ? V4_CONTEXT_ID : V3_CONTEXT_ID) ? ETM_TID_IN_CONTEXT_ID
                                                                      : ETM_NO_TID;
}
